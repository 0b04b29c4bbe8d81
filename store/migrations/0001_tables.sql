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
  reason          TEXT NOT NULL DEFAULT '', -- the failure's reason or else its code, to count messages by
  attempts        INTEGER NOT NULL,
  fingerprint     {blob} NOT NULL,
  idempotency_key {key},
  line            {key},         -- if it keeps an order: the line it leaves in, or the order key of its inbox job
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

-- One row. Changing it locks it, so both counters commit in order.
CREATE TABLE broker (
  id         INTEGER PRIMARY KEY,
  generation BIGINT NOT NULL, -- grows with each change to a subscription
  published  BIGINT NOT NULL  -- how many publications have been fanned out
);
INSERT INTO broker (id, generation, published) VALUES (1, 0, 0);

-- An ended subscription stays for a while, to tell its owner why, and other nodes that.
CREATE TABLE subscriptions (
  id         {key} PRIMARY KEY,
  owner      {key} NOT NULL,
  since      BIGINT NOT NULL,  -- the generation that made it
  generation BIGINT NOT NULL,  -- and the last that changed it
  terms      TEXT NOT NULL,    -- JSON: filter, consumer and format
  watched    INTEGER NOT NULL, -- 1 if its owner reads the backlog, and no job sends it
  paused     INTEGER NOT NULL DEFAULT 0,
  backlog    BIGINT NOT NULL DEFAULT 0,
  delivered  BIGINT NOT NULL DEFAULT 0,
  failures   BIGINT NOT NULL DEFAULT 0,
  cutoffs    BIGINT NOT NULL DEFAULT 0,
  last_error TEXT NOT NULL DEFAULT '',
  end_reason TEXT NOT NULL DEFAULT '',
  created_at BIGINT NOT NULL,
  expires_at BIGINT,
  ended_at   BIGINT
);
CREATE INDEX subscriptions_generation ON subscriptions (generation);
CREATE INDEX subscriptions_owner ON subscriptions (owner, ended_at);
CREATE INDEX subscriptions_expiry ON subscriptions (expires_at) WHERE ended_at IS NULL;

-- Publications that some consumer still lacks. Before fan-out a publication is a job.
CREATE TABLE publications (
  seq     BIGINT PRIMARY KEY,
  message {key}, -- the one that it tells of, which retention must keep
  content {blob} NOT NULL
);
CREATE INDEX publications_message ON publications (message) WHERE message IS NOT NULL;

CREATE TABLE notifications (
  subscription {key} NOT NULL,
  seq          BIGINT NOT NULL,
  PRIMARY KEY (subscription, seq)
);
CREATE INDEX notifications_seq ON notifications (seq);

-- The last publication on each topic, for each set of parties that may see it.
CREATE TABLE topics (
  topic      {key} NOT NULL,
  parties    {key} NOT NULL, -- JSON
  seq        BIGINT NOT NULL,
  updated_at BIGINT NOT NULL,
  content    {blob} NOT NULL,
  PRIMARY KEY (topic, parties)
);

-- A box's messages are jobs.
CREATE TABLE boxes (
  id         {key} PRIMARY KEY,
  owner      {key} NOT NULL,
  size       BIGINT NOT NULL,
  created_at BIGINT NOT NULL
);
CREATE INDEX boxes_owner ON boxes (owner);

CREATE TABLE registrations (
  id         {key} PRIMARY KEY,
  owner      {key} NOT NULL,
  expires_at BIGINT
);
CREATE INDEX registrations_owner ON registrations (owner);

-- Our end of a WS-RM sequence. Each has one job, for its timers.
CREATE TABLE sequences (
  id         {key} PRIMARY KEY,
  direction  TEXT NOT NULL,
  phase      TEXT NOT NULL,
  identifier {key} NOT NULL, -- empty until the destination has named it
  line       {key},          -- while it is the one that carries a line
  creator    {key},          -- while it counts against its creator's limit
  request    {key},          -- names the CreateSequence that made it
  pmode      TEXT NOT NULL,
  from_party TEXT NOT NULL,
  to_party   TEXT NOT NULL,
  state      TEXT NOT NULL   -- JSON
);
CREATE INDEX sequences_identifier ON sequences (identifier);
CREATE UNIQUE INDEX sequences_line ON sequences (line) WHERE line IS NOT NULL;
CREATE INDEX sequences_creator ON sequences (creator) WHERE creator IS NOT NULL;
CREATE UNIQUE INDEX sequences_request ON sequences (request) WHERE request IS NOT NULL;

-- What waits behind a gap: a UserMessage, or the publications of one request to the broker.
CREATE TABLE held (
  sequence     {key} NOT NULL,
  number       BIGINT NOT NULL,
  sender       {key} NOT NULL,
  message      {key} NOT NULL,
  publications {blob}, -- JSON: each in its stored format
  PRIMARY KEY (sequence, number)
);
CREATE INDEX held_sender ON held (sender);
CREATE INDEX held_message ON held (message);

-- How many Peppol documents were exchanged. It stands apart from messages, since the reports outlast them.
-- A count is the sum of its stripes, as a channel's depth is.
CREATE TABLE counts (
  month            {key} NOT NULL, -- 2026-01, in UTC
  digest           {key} NOT NULL, -- of the columns from direction to end_user, which are too long for an index
  stripe           INTEGER NOT NULL,
  direction        TEXT NOT NULL,
  party            TEXT NOT NULL,
  access_point     TEXT NOT NULL,
  document_type    TEXT NOT NULL,
  process          TEXT NOT NULL,
  sender_country   TEXT NOT NULL,
  receiver_country TEXT NOT NULL,
  end_user         TEXT NOT NULL,
  messages         BIGINT NOT NULL,
  PRIMARY KEY (month, digest, stripe)
);

-- When something was last seen of a partner.
CREATE TABLE contacts (
  party   {key} NOT NULL,
  what    {key} NOT NULL,
  seen_at BIGINT NOT NULL,
  PRIMARY KEY (party, what)
);

CREATE TABLE pauses (
  party     {key} PRIMARY KEY,
  paused_at BIGINT NOT NULL
);

CREATE TABLE audit (
  id         {key} PRIMARY KEY,
  entry      TEXT NOT NULL, -- JSON
  created_at BIGINT NOT NULL
);

-- Certificates, CRLs and OCSP answers, for evidence that is exported after they have been replaced.
CREATE TABLE exhibits (
  subject     {key} NOT NULL,
  sha256      {key} NOT NULL,
  kind        TEXT NOT NULL,
  valid_from  BIGINT NOT NULL,
  valid_until BIGINT NOT NULL,
  der         {blob} NOT NULL,
  PRIMARY KEY (subject, sha256)
);

-- Random keys that all nodes share.
CREATE TABLE secrets (
  name  {key} PRIMARY KEY,
  value {blob} NOT NULL
);
