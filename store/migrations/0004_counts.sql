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
