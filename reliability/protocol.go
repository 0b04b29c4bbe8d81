package reliability

// Fault is one of the faults of WS-RM §4, by the local name of its subcode. Transitions wrap it in their errors.
type Fault string

// The faults.
const (
	SequenceTerminated     Fault = "SequenceTerminated"
	UnknownSequence        Fault = "UnknownSequence"
	InvalidAcknowledgement Fault = "InvalidAcknowledgement"
	MessageNumberRollover  Fault = "MessageNumberRollover"
	CreateSequenceRefused  Fault = "CreateSequenceRefused"
	SequenceClosed         Fault = "SequenceClosed"
	WSRMRequired           Fault = "WSRMRequired"
)

func (f Fault) Error() string { return string(f) }

// Phase is how far a sequence has come.
type Phase string

// The phases, in their order. A Destination is never Creating or Closing.
const (
	Creating   Phase = "creating"
	Open       Phase = "open"
	Closing    Phase = "closing" // nothing more is sent in it, but the destination may still take what is under way
	Closed     Phase = "closed"
	Terminated Phase = "terminated"
)

// Ack is what a SequenceAcknowledgement says (WS-RM §3.9). With neither Ranges nor Nacks, it says None.
type Ack struct {
	Ranges Ranges
	Final  bool
	Nacks  []int64
}

// Behavior is what a destination does with a sequence that ends with gaps (WS-RM §3.4).
type Behavior string

// The values of IncompleteSequenceBehavior.
const (
	NoDiscard                Behavior = "NoDiscard"
	DiscardFollowingFirstGap Behavior = "DiscardFollowingFirstGap"
	DiscardEntireSequence    Behavior = "DiscardEntireSequence"
)
