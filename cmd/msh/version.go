package main

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"example.com/msh/internal/pki/rsakey"
)

// release is set by make dist.
var release string

// buildInfo says which program this is.
type buildInfo struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
	RSA      string `json:"rsa"` // what does its private-key operations
}

func version() string {
	var module string
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return cmp.Or(release, module, "(devel)")
}

func thisBuild() buildInfo {
	return buildInfo{Version: version(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH, RSA: rsakey.Library()}
}

func (c *cli) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Example: "  msh version", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			b := thisBuild()
			return c.report(b, func() { c.say("msh %s, %s, %s, RSA by %s", b.Version, b.Go, b.Platform, b.RSA) })
		},
	}
}
