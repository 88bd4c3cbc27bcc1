package serve

import (
	"errors"
	"os"
	"time"
)

// SetThresholds lets small tables have overlays.
func (o *Options) SetThresholds(overlayRows, foldRows int64, foldAfter time.Duration) {
	o.thresholds = &thresholds{baseRows: 1, patchedShare: 0.5, overlayRows: overlayRows, foldRows: foldRows, foldAfter: foldAfter}
}

// FoldWhatIsDue does not wait for the background to get to it.
func (s *Server) FoldWhatIsDue() { s.cache.foldWhatIsDue(s.background) }

// SpoilOverlay gives an overlay a content that matches its checksum, and that DuckDB cannot read.
func (s *Server) SpoilOverlay(name string) error {
	h := s.cache.open(name, true)
	defer h.content.Close()
	var note overlayNote
	temporary := s.cache.temporaryPath()
	if err := errors.Join(h.readNote(&note), os.WriteFile(temporary, []byte("no log"), 0o600)); err != nil {
		return err
	}
	return s.cache.finish(temporary, name, note)
}
