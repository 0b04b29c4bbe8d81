-- Set for a message that keeps an order: the line it leaves in, or the order key of its inbox job.
ALTER TABLE messages ADD COLUMN line {key};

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
