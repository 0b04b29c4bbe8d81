-- Failure.Reason or else its code, so that messages can be counted by it.
ALTER TABLE messages ADD COLUMN reason TEXT NOT NULL DEFAULT '';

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
