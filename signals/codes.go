package signals

import (
	"cmp"
	"strings"
)

// Code is an ebMS errorCode. Partners may send codes that are not in the catalogue.
type Code string

// Codes of ebMS3 §6.7.1.
const (
	ValueNotRecognized           Code = "EBMS:0001"
	FeatureNotSupported          Code = "EBMS:0002"
	ValueInconsistent            Code = "EBMS:0003"
	Other                        Code = "EBMS:0004"
	ConnectionFailure            Code = "EBMS:0005"
	EmptyMessagePartitionChannel Code = "EBMS:0006"
	MimeInconsistency            Code = "EBMS:0007"
	PackagingNotSupported        Code = "EBMS:0008" // on the wire also "FeatureNotSupported"
	InvalidHeader                Code = "EBMS:0009"
	ProcessingModeMismatch       Code = "EBMS:0010"
	ExternalPayloadError         Code = "EBMS:0011"
)

// Codes of the security and reliability modules, ebMS3 §6.7.2 and §6.7.3.
const (
	FailedAuthentication     Code = "EBMS:0101"
	FailedDecryption         Code = "EBMS:0102"
	PolicyNoncompliance      Code = "EBMS:0103"
	DysfunctionalReliability Code = "EBMS:0201"
	DeliveryFailure          Code = "EBMS:0202"
)

// Codes that AS4 adds.
const (
	MissingReceipt       Code = "EBMS:0301"
	InvalidReceipt       Code = "EBMS:0302"
	DecompressionFailure Code = "EBMS:0303"
)

// Severity says whether an Error ended the processing of a message (ebMS3 §6.2.5).
type Severity string

// The severities.
const (
	Failure Severity = "failure"
	Warning Severity = "warning"
)

const (
	content       = "Content"
	communication = "Communication"
	unpackaging   = "Unpackaging"
	processing    = "Processing"
)

var catalogue = map[Code]struct {
	short    string
	severity Severity
	category string
}{
	ValueNotRecognized:           {"ValueNotRecognized", Failure, content},
	FeatureNotSupported:          {"FeatureNotSupported", Warning, content},
	ValueInconsistent:            {"ValueInconsistent", Failure, content},
	Other:                        {"Other", Failure, content},
	ConnectionFailure:            {"ConnectionFailure", Failure, communication},
	EmptyMessagePartitionChannel: {"EmptyMessagePartitionChannel", Warning, communication},
	MimeInconsistency:            {"MimeInconsistency", Failure, unpackaging},
	PackagingNotSupported:        {"FeatureNotSupported", Failure, unpackaging},
	InvalidHeader:                {"InvalidHeader", Failure, unpackaging},
	ProcessingModeMismatch:       {"ProcessingModeMismatch", Failure, processing},
	ExternalPayloadError:         {"ExternalPayloadError", Failure, content},
	FailedAuthentication:         {"FailedAuthentication", Failure, processing},
	FailedDecryption:             {"FailedDecryption", Failure, processing},
	PolicyNoncompliance:          {"PolicyNoncompliance", Failure, processing},
	DysfunctionalReliability:     {"DysfunctionalReliability", Failure, processing},
	DeliveryFailure:              {"DeliveryFailure", Failure, communication},
	MissingReceipt:               {"MissingReceipt", Failure, communication},
	InvalidReceipt:               {"InvalidReceipt", Failure, communication},
	DecompressionFailure:         {"DecompressionFailure", Failure, communication},

	// Of ebMS3 Part 2, which a partner may send.
	"EBMS:0020": {"RoutingFailure", Failure, processing},
	"EBMS:0021": {"MPCCapacityExceeded", Failure, processing},
	"EBMS:0022": {"MessagePersistenceTimeout", Failure, processing},
	"EBMS:0023": {"MessageExpired", Warning, processing},
	"EBMS:0030": {"BundlingError", Failure, content},
	"EBMS:0031": {"RelatedMessageFailed", Failure, processing},
	"EBMS:0040": {"BadFragmentGroup", Failure, content},
	"EBMS:0041": {"DuplicateMessageSize", Failure, content},
	"EBMS:0042": {"DuplicateFragmentCount", Failure, content},
	"EBMS:0043": {"DuplicateMessageHeader", Failure, content},
	"EBMS:0044": {"DuplicateAction", Failure, content},
	"EBMS:0045": {"DuplicateCompressionInfo", Failure, content},
	"EBMS:0046": {"DuplicateFragment", Failure, content},
	"EBMS:0047": {"BadFragmentStructure", Failure, unpackaging},
	"EBMS:0048": {"BadFragmentNum", Failure, content},
	"EBMS:0049": {"BadFragmentCount", Failure, content},
	"EBMS:0050": {"FragmentSizeExceeded", Warning, unpackaging},
	"EBMS:0051": {"ReceiveIntervalExceeded", Failure, unpackaging},
	"EBMS:0052": {"BadProperties", Warning, unpackaging},
	"EBMS:0053": {"HeaderMismatch", Failure, unpackaging},
	"EBMS:0054": {"OutOfStorageSpace", Failure, unpackaging},
	"EBMS:0055": {"DecompressionError", Failure, processing},
	"EBMS:0060": {"ResponseUsingAlternateMEP", Warning, processing},
}

// severity is the recommended one; Failure for a code that is not in the catalogue.
func (c Code) severity() Severity { return cmp.Or(catalogue[c].severity, Failure) }

// origin names the module that raises the code (ebMS3 §6.2.2).
func (c Code) origin() string {
	switch {
	case strings.HasPrefix(string(c), "EBMS:01"):
		return "security"
	case strings.HasPrefix(string(c), "EBMS:02"):
		return "reliability"
	}
	return "ebMS"
}
