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

// Codes of ebMS3 Part 2: multi-hop, bundling, splitting and alternate exchange patterns.
const (
	RoutingFailure            Code = "EBMS:0020"
	MPCCapacityExceeded       Code = "EBMS:0021"
	MessagePersistenceTimeout Code = "EBMS:0022"
	MessageExpired            Code = "EBMS:0023"
	BundlingError             Code = "EBMS:0030"
	RelatedMessageFailed      Code = "EBMS:0031"
	BadFragmentGroup          Code = "EBMS:0040"
	DuplicateMessageSize      Code = "EBMS:0041"
	DuplicateFragmentCount    Code = "EBMS:0042"
	DuplicateMessageHeader    Code = "EBMS:0043"
	DuplicateAction           Code = "EBMS:0044"
	DuplicateCompressionInfo  Code = "EBMS:0045"
	DuplicateFragment         Code = "EBMS:0046"
	BadFragmentStructure      Code = "EBMS:0047"
	BadFragmentNum            Code = "EBMS:0048"
	BadFragmentCount          Code = "EBMS:0049"
	FragmentSizeExceeded      Code = "EBMS:0050"
	ReceiveIntervalExceeded   Code = "EBMS:0051"
	BadProperties             Code = "EBMS:0052"
	HeaderMismatch            Code = "EBMS:0053"
	OutOfStorageSpace         Code = "EBMS:0054"
	DecompressionError        Code = "EBMS:0055"
	ResponseUsingAlternateMEP Code = "EBMS:0060"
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
	RoutingFailure:               {"RoutingFailure", Failure, processing},
	MPCCapacityExceeded:          {"MPCCapacityExceeded", Failure, processing},
	MessagePersistenceTimeout:    {"MessagePersistenceTimeout", Failure, processing},
	MessageExpired:               {"MessageExpired", Warning, processing},
	BundlingError:                {"BundlingError", Failure, content},
	RelatedMessageFailed:         {"RelatedMessageFailed", Failure, processing},
	BadFragmentGroup:             {"BadFragmentGroup", Failure, content},
	DuplicateMessageSize:         {"DuplicateMessageSize", Failure, content},
	DuplicateFragmentCount:       {"DuplicateFragmentCount", Failure, content},
	DuplicateMessageHeader:       {"DuplicateMessageHeader", Failure, content},
	DuplicateAction:              {"DuplicateAction", Failure, content},
	DuplicateCompressionInfo:     {"DuplicateCompressionInfo", Failure, content},
	DuplicateFragment:            {"DuplicateFragment", Failure, content},
	BadFragmentStructure:         {"BadFragmentStructure", Failure, unpackaging},
	BadFragmentNum:               {"BadFragmentNum", Failure, content},
	BadFragmentCount:             {"BadFragmentCount", Failure, content},
	FragmentSizeExceeded:         {"FragmentSizeExceeded", Warning, unpackaging},
	ReceiveIntervalExceeded:      {"ReceiveIntervalExceeded", Failure, unpackaging},
	BadProperties:                {"BadProperties", Warning, unpackaging},
	HeaderMismatch:               {"HeaderMismatch", Failure, unpackaging},
	OutOfStorageSpace:            {"OutOfStorageSpace", Failure, unpackaging},
	DecompressionError:           {"DecompressionError", Failure, processing},
	ResponseUsingAlternateMEP:    {"ResponseUsingAlternateMEP", Warning, processing},
}

// ShortDescription is the code's name in the catalogue, or "" if it is not there.
func (c Code) ShortDescription() string { return catalogue[c].short }

// Severity is the code's recommended severity; Failure if it is not in the catalogue.
func (c Code) Severity() Severity { return cmp.Or(catalogue[c].severity, Failure) }

// Category is the code's category, or "" if it is not in the catalogue.
func (c Code) Category() string { return catalogue[c].category }

// Origin names the module that raises the code: "ebMS", "security" or "reliability".
func (c Code) Origin() string {
	switch {
	case strings.HasPrefix(string(c), "EBMS:01"):
		return "security"
	case strings.HasPrefix(string(c), "EBMS:02"):
		return "reliability"
	}
	return "ebMS"
}
