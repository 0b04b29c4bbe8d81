-- Times are microseconds since the Unix epoch. {key}, {blob} and {serial} are the dialect's column types.
--
-- A queue fills faster than statistics follow, and a planner that thinks a table empty takes any index that fits.
-- So each index fits only the queries it is for: it is partial, or it is on "column || ''", which others do not say.

CREATE TABLE messages (
  id              {key} PRIMARY KEY, -- a version 7 UUID, so it sorts by time
  direction       TEXT NOT NULL,
  state           {key} NOT NULL,
  version         INTEGER NOT NULL,
  pmode           TEXT NOT NULL,
  from_party      TEXT NOT NULL,
  to_party        TEXT NOT NULL,
  message_id      {key} NOT NULL,
  ref             {key},
  header          TEXT NOT NULL, -- JSON: the rest of the UserMessage, and its payloads
  failure         TEXT,          -- JSON
  attempts        INTEGER NOT NULL,
  fingerprint     {blob} NOT NULL,
  idempotency_key {key},
  ack_lease       TEXT,          -- the lease that the backend acknowledged
  removed         INTEGER NOT NULL DEFAULT 0, -- by retention; bits: 1 the payloads, 2 the evidence
  created_at      BIGINT NOT NULL,
  updated_at      BIGINT NOT NULL
);
CREATE INDEX messages_message_id ON messages (message_id);
CREATE INDEX messages_state ON messages (state, (id || ''));
CREATE INDEX messages_from ON messages ((from_party || ''), (id || ''));
CREATE INDEX messages_to ON messages ((to_party || ''), (id || ''));
CREATE INDEX messages_pmode ON messages ((pmode || ''), (id || ''));
CREATE INDEX messages_ref ON messages (ref) WHERE ref IS NOT NULL;
CREATE INDEX messages_finished ON messages (removed, updated_at) WHERE state || '' IN ('delivered', 'acknowledged', 'sent', 'cancelled');
-- A signal names a message by its MessageId alone.
CREATE UNIQUE INDEX messages_sent ON messages (message_id) WHERE direction = 'out';
CREATE UNIQUE INDEX messages_idempotency ON messages (from_party, idempotency_key) WHERE idempotency_key IS NOT NULL;

-- A payload's bytes as they were signed: in the row, or as an object in the payload folder or S3.
CREATE TABLE parts (
  message {key} NOT NULL,
  n       INTEGER NOT NULL,
  object  TEXT,
  data    {blob},
  PRIMARY KEY (message, n)
);
CREATE INDEX parts_object ON parts (object) WHERE object IS NOT NULL;

-- What every attempt to send a message starts from.
CREATE TABLE frozen (
  message  {key} PRIMARY KEY,
  terms    TEXT NOT NULL, -- JSON: the P-Mode at Submit
  digests  TEXT NOT NULL, -- JSON: the references of the attachments
  envelope {blob} NOT NULL
);

CREATE TABLE evidence (
  message      {key} PRIMARY KEY,
  envelope     {blob}, -- with its Security header
  body         {blob}, -- the decrypted SOAP Body, where the envelope has only its ciphertext
  receipt      {blob},
  certificates {blob}  -- DER, one after another: the chain of the partner's signature
);

CREATE TABLE attempts (
  message       {key} NOT NULL,
  n             INTEGER NOT NULL,
  address       TEXT NOT NULL,
  outcome       TEXT NOT NULL,
  failure       TEXT,
  http_status   INTEGER NOT NULL DEFAULT 0,
  response_type TEXT NOT NULL DEFAULT '',
  response      {blob},
  started_at    BIGINT NOT NULL,
  ended_at      BIGINT,
  PRIMARY KEY (message, n)
);

-- Signals about a message that came in a request of their own.
CREATE TABLE signals (
  message       {key} NOT NULL,
  signal_id     {key} NOT NULL,
  kind          TEXT NOT NULL,
  authenticated INTEGER NOT NULL,
  failure       TEXT,
  envelope      {blob},
  created_at    BIGINT NOT NULL,
  PRIMARY KEY (message, authenticated, signal_id)
);

-- Duplicate keys. They stand apart from messages because they are kept for a time of their own.
CREATE TABLE seen (
  sender      {key} NOT NULL,
  message_id  {key} NOT NULL,
  message     TEXT NOT NULL,
  fingerprint {blob} NOT NULL,
  expires_at  BIGINT NOT NULL,
  PRIMARY KEY (sender, message_id)
);
CREATE INDEX seen_expiry ON seen (expires_at);

-- The one queue. A lease leaves due_at alone, so a job that comes back keeps its place in line.
CREATE TABLE jobs (
  id           {serial},
  kind         {key} NOT NULL,
  destination  {key} NOT NULL,
  subject      {key} NOT NULL,
  order_key    {key},
  due_at       BIGINT, -- NULL while it is parked, or behind another job with its order_key
  first_due_at BIGINT NOT NULL, -- what due_at becomes when its turn comes
  hidden_until BIGINT NOT NULL DEFAULT 0,
  lease        TEXT,
  attempts     INTEGER NOT NULL DEFAULT 0,
  refusals     INTEGER NOT NULL DEFAULT 0,
  created_at   BIGINT NOT NULL,
  started_at   BIGINT,
  body         {blob}
);
CREATE INDEX jobs_due ON jobs (kind, destination, due_at, id) WHERE due_at IS NOT NULL;
CREATE INDEX jobs_subject ON jobs (subject);
CREATE INDEX jobs_order ON jobs (order_key, id) WHERE order_key IS NOT NULL;
CREATE INDEX jobs_inbox ON jobs (due_at, id) WHERE kind || '' = 'inbox';

-- A channel's depth is the sum of its rows. Each connection keeps to a stripe, so that they seldom wait for each other.
CREATE TABLE channels (
  destination {key} NOT NULL,
  stripe      INTEGER NOT NULL,
  depth       BIGINT NOT NULL,
  pulled_at   BIGINT,
  PRIMARY KEY (destination, stripe)
);

CREATE TABLE refusals (
  id         {key} PRIMARY KEY,
  message_id {key} NOT NULL,
  from_party TEXT NOT NULL,
  to_party   TEXT NOT NULL,
  details    TEXT NOT NULL, -- JSON
  created_at BIGINT NOT NULL
);

CREATE TABLE tokens (
  id         {key} PRIMARY KEY,
  hash       {blob} NOT NULL UNIQUE,
  grants     TEXT NOT NULL, -- JSON
  created_at BIGINT NOT NULL,
  revoked_at BIGINT
);
