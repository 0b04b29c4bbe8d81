// Package outbox submits the files that a backend drops in a folder.
//
// A file that is whole moves to .sending/KEY/, is submitted with KEY as its idempotency key, and is removed.
// So a crash, or a second node on the folder, repeats no message.
package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"example.com/msh/internal/config"
	"example.com/msh/internal/durable"
	"example.com/msh/internal/folder"
	"example.com/msh/internal/gateway"
	"example.com/msh/internal/xmlscan"
	"example.com/msh/store"
)

const (
	sendingDir = ".sending"
	failedDir  = "failed"
	poll       = time.Second
)

// temporary are the endings under which programs write a file before they rename it.
var temporary = []string{".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "~"}

// Outbox watches one folder.
type Outbox struct {
	config.Outbox
	Submit func(context.Context, gateway.Submission) (*store.Message, error)
	Log    *slog.Logger

	seen   map[string]sighting
	heldUp atomic.Pointer[error] // by the last scan
}

// sighting is how a file has looked, and since when by our clock. Its own time may be another machine's, or copied.
type sighting struct {
	info  fs.FileInfo
	since time.Time
	// cutShort is set for XML that stops before its end.
	cutShort bool
}

func unchanged(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// Run works until ctx ends.
func (o *Outbox) Run(ctx context.Context) {
	ticker := time.NewTicker(min(poll, o.Settle))
	defer ticker.Stop()
	for last := ""; ctx.Err() == nil; {
		if err := o.Scan(ctx, time.Now()); err == nil {
			last = ""
		} else if ctx.Err() == nil && err.Error() != last {
			last = err.Error()
			o.Log.Error("the outbox is held up", "dir", o.Dir, "error", err)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// Scan submits the files that are whole, the oldest first.
func (o *Outbox) Scan(ctx context.Context, now time.Time) error {
	err := o.scan(ctx, now)
	heldUp := err
	for name, s := range o.seen {
		if heldUp == nil && s.cutShort {
			heldUp = fmt.Errorf("%s is XML that stops before its end", name)
		}
	}
	o.heldUp.Store(&heldUp)
	return err
}

// Trouble counts the files in failed/, and tells what the last scan could not get past.
func (o *Outbox) Trouble() (dir string, failed int, heldUp error) {
	files, _ := fs.Glob(os.DirFS(o.Dir), failedDir+"/*/*") // the pattern is sound
	if last := o.heldUp.Load(); last != nil {
		heldUp = *last
	}
	return o.Dir, len(files), heldUp
}

func (o *Outbox) scan(ctx context.Context, now time.Time) error {
	if err := os.MkdirAll(filepath.Join(o.Dir, sendingDir), 0o755); err != nil {
		return err
	}
	claimed, err := os.ReadDir(filepath.Join(o.Dir, sendingDir))
	for _, key := range claimed {
		err = cmp.Or(err, o.send(ctx, key.Name()))
	}
	if err != nil {
		return err
	}
	ready, err := o.ready(now)
	for _, info := range ready {
		if !o.stillReady(info) {
			continue
		}
		var key string
		if key, err = o.claim(info.Name()); err == nil {
			err = o.send(ctx, key)
		}
		if err != nil {
			return err
		}
	}
	return err
}

func (o *Outbox) ready(now time.Time) (list []fs.FileInfo, err error) {
	entries, err := os.ReadDir(o.Dir)
	seen := map[string]sighting{}
	for _, e := range entries {
		name, path := e.Name(), filepath.Join(o.Dir, e.Name())
		info, statErr := e.Info()
		if statErr != nil || !info.Mode().IsRegular() || o.passesOver(name) {
			continue
		}
		s, known := o.seen[name]
		if !known || !unchanged(s.info, info) {
			s = sighting{info: info, since: now}
		}
		if o.isWhole(path, &s, now) {
			list = append(list, info)
		}
		seen[name] = s
	}
	o.seen = seen
	slices.SortStableFunc(list, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	return list, err
}

// stillReady looks again, since the backend may have begun to rewrite a file while those before it were sent.
func (o *Outbox) stillReady(was fs.FileInfo) bool {
	path := filepath.Join(o.Dir, was.Name())
	if info, err := os.Lstat(path); err != nil || !unchanged(was, info) {
		return false
	}
	if o.Marker != "" {
		return exists(path + o.Marker)
	}
	return !openForWriting(path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (o *Outbox) isWhole(path string, s *sighting, now time.Time) bool {
	if o.Marker != "" {
		return exists(path + o.Marker)
	}
	if s.cutShort || now.Sub(s.since) < o.Settle || s.info.Size() == 0 || openForWriting(path) {
		return false
	}
	if s.cutShort = folder.MediaTypeOf(path) == "application/xml" && cutShort(path); s.cutShort {
		o.Log.Warn("a file in the outbox is XML that stops before its end; it waits until it changes", "file", filepath.Base(path))
	}
	return !s.cutShort
}

// cutShort does not judge XML with another fault, or with a DTD: that is the partner's to refuse.
func cutShort(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	scanner := xmlscan.New(file, xmlscan.Options{})
	defer scanner.Close()
	for err == nil {
		_, err = scanner.Next()
	}
	e, ok := errors.AsType[*xmlscan.SyntaxError](err)
	return ok && e.Truncated
}

func (o *Outbox) passesOver(name string) bool {
	lower := strings.ToLower(name)
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") || lower == "thumbs.db" || lower == "desktop.ini" ||
		o.Marker != "" && strings.HasSuffix(name, o.Marker) ||
		slices.ContainsFunc(temporary, func(ending string) bool { return strings.HasSuffix(lower, ending) })
}

// claim moves a file out of the backend's way. If another node was first, its key's folder stays empty.
func (o *Outbox) claim(name string) (key string, err error) {
	key = store.NewID()
	dir := filepath.Join(o.Dir, sendingDir, key)
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	if err := os.Rename(filepath.Join(o.Dir, name), filepath.Join(dir, name)); errors.Is(err, fs.ErrNotExist) {
		return key, nil
	} else if err != nil {
		return "", errors.Join(err, os.Remove(dir))
	}
	// If the move were undone by a power cut, the file would be sent again under a new key.
	return key, cmp.Or(durable.SyncDir(dir), durable.SyncDir(filepath.Dir(dir)), durable.SyncDir(o.Dir))
}
