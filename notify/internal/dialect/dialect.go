// Package dialect hands the SOAP dialects those calls of the broker that are not for other programs.
package dialect

// Calls takes a *notify.Broker and returns the calls that wire.Broker lists. Package notify sets it.
// It is untyped because notify's types cannot be imported from here.
var Calls func(broker any) any
