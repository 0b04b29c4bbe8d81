// Package wssec is the part of WS-Security 1.1 that AS4 uses: X.509 signatures and encryption over a SOAP envelope
// and its attachments, timestamps and UsernameTokens. It decides nothing about trust and opens no file or socket.
//
// To send, give each element to be signed an id with [EnsureID] and digest each attachment with [DigestAttachment];
// then call [Sign] and [Encrypt], in that order (ebMS3 §7.6).
//
// To receive:
//
//  1. [Read] the header, and [Header.Enforce] the policy.
//  2. Find the [Header.Signer], decide whether to trust it, and [Header.VerifySignedInfo].
//  3. Ask [Header.Covers], [Header.CoversAttachment], [Header.BodyEncrypted] and [Header.AttachmentEncrypted] about
//     everything that will be used. Nothing else notices what a sender left unprotected.
//  4. [Header.Unwrap] the content key, [Header.DecryptBody] and [Header.VerifyElements].
//  5. For each attachment, [Header.DecryptAttachment] and [Header.VerifyAttachment].
//
// An error that is the message's fault matches exactly one of [ErrAuthentication], [ErrDecryption] and [ErrPolicy].
// Any other error is local, such as that of a reader or writer.
package wssec
