// Package mime reads and writes SOAP Messages with Attachments as streams, and compresses payloads as AS4 does.
//
// Memory use does not depend on the size of a part. Errors are of three kinds: a [*FormatError] or [*GzipError]
// blames the message, a [*LimitError] names a limit, and anything else comes unchanged from a reader or writer
// that the caller supplied.
package mime
