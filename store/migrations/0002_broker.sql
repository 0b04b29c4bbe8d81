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
