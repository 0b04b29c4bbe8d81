package store

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// OpenPart reads the part of payload n as it was signed, so still compressed.
func (s *Store) OpenPart(ctx context.Context, id string, n int) (io.ReadCloser, error) {
	var object string
	var data []byte
	err := s.read(ctx, func(t *tx) error {
		return found(t.row(`SELECT COALESCE(object, ''), data FROM parts WHERE message = $1 AND n = $2`, args{id, n}, &object, &data))
	})
	if err != nil {
		return nil, err
	}
	if object == "" {
		return io.NopCloser(bytes.NewReader(data)), nil
	}
	return os.Open(s.objectPath(object))
}

// writeWithParts syncs the large parts into the payload folder, and only then commits the rows that name them.
func (s *Store) writeWithParts(ctx context.Context, parts []*Blob, f func(*tx) error) error {
	err := s.keepParts(parts)
	if err == nil {
		err = s.write(ctx, f)
	}
	// If the rows may exist, so must their files.
	if err != nil && !errors.Is(err, errUncertain) {
		for _, part := range parts {
			if part.object != "" {
				_ = os.Remove(s.objectPath(part.object))
			}
		}
	}
	return err
}

func (s *Store) keepParts(parts []*Blob) error {
	for _, part := range parts {
		if err := part.Close(); err != nil {
			return err
		}
		if part.path == "" {
			continue
		}
		part.object = NewID()
		path := s.objectPath(part.object)
		if err := makeDir(filepath.Dir(path)); err != nil {
			return err
		}
		if err := moveFile(part.path, path); err != nil {
			return err
		}
		if err := syncDir(filepath.Dir(path)); err != nil {
			return err
		}
	}
	return nil
}

// objectPath spreads the files over 256 folders, by the random end of their names.
func (s *Store) objectPath(object string) string {
	return filepath.Join(s.payloads, object[len(object)-2:], object)
}

// moveFile copies where it cannot rename: the payload folder may be on another file system than the spool.
func moveFile(from, to string) error {
	if os.Rename(from, to) == nil {
		return nil
	}
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := os.OpenFile(to, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	return errors.Join(err, dst.Sync(), dst.Close())
}

// makeDir makes a folder that survives a power cut. It syncs the parent even if the folder
// exists, since whoever made it may not have got that far.
func makeDir(dir string) error {
	parent := filepath.Dir(dir)
	err := os.Mkdir(dir, 0o700)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err := makeDir(parent); err != nil {
			return err
		}
		err = os.Mkdir(dir, 0o700)
	}
	if errors.Is(err, fs.ErrExist) {
		_ = syncDir(parent) // it may not be ours to open
		return nil
	} else if err != nil {
		return err
	}
	return syncDir(parent)
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // which cannot sync a folder
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
