package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sort"
	"sync"

	"github.com/parquet-go/parquet-go/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"
)

// DuckDB chooses its encodings for a whole file: deltas for integers and text alike, or for neither. Deltas make a
// table of keys and times a third smaller and much quicker to write, so the few chunks that are not portable are
// recoded afterwards, and the others copied as they are.

// A recoding is a column chunk that is to be PLAIN.
type recoding struct {
	chunk      *chunk
	group      *rowGroupMeta
	levels     int   // how many runs of levels come before a page's values
	start, end int64 // in the old file
	pages      []byte
	plainSize  int64 // of the pages before compression
	moved      int64 // by how much this and the earlier ones move what follows
}

// Recode copies the inspected file, with PLAIN pages in place of those that some reader cannot decode. It is for files
// that DuckDB has compressed with zstd, and that have no floats. The Inspection cannot be used afterwards.
func (in *Inspection) Recode(to io.Writer, from *os.File) error {
	recodings := in.recodings()
	var copied, moved int64
	copyUpTo := func(offset int64) error {
		if _, err := from.Seek(copied, io.SeekStart); err != nil {
			return err
		}
		_, err := io.CopyN(to, from, offset-copied) // between two files, the kernel does this by itself
		return err
	}
	for batch := range slices.Chunk(recodings, 4*runtime.GOMAXPROCS(0)) {
		var group errgroup.Group
		group.SetLimit(runtime.GOMAXPROCS(0))
		for _, r := range batch {
			group.Go(func() error { return r.recode(from) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for _, r := range batch {
			if err := copyUpTo(r.start); err != nil {
				return err
			}
			if _, err := to.Write(r.pages); err != nil {
				return err
			}
			copied = r.end
			moved += r.account()
			r.moved, r.pages = moved, nil
		}
	}
	if err := copyUpTo(in.end); err != nil {
		return err
	}
	in.footer.moveOffsets(recodings)
	return writeFooter(to, in.footer)
}

// recodings lists the chunks to recode, in the order of the file.
func (in *Inspection) recodings() []*recoding {
	var all []*recoding
	for g := range in.footer.RowGroups {
		group := &in.footer.RowGroups[g]
		for i, column := range in.leaves {
			c := &group.Columns[i].Chunk
			if !c.needsRecoding() {
				continue
			}
			r := &recoding{chunk: c, group: group, start: c.DataPageOffset, end: c.DataPageOffset + c.CompressedSize}
			if column.repeated {
				r.levels++
			}
			if column.optional {
				r.levels++
			}
			all = append(all, r)
		}
	}
	slices.SortFunc(all, func(a, b *recoding) int { return cmp.Compare(a.start, b.start) })
	return all
}

// account puts the new pages into the footer, and returns by how much they are longer than the old.
func (r *recoding) account() (growth int64) {
	growth = int64(len(r.pages)) - r.chunk.CompressedSize
	r.group.Size += r.plainSize - r.chunk.Size
	if r.group.CompressedSize != 0 {
		r.group.CompressedSize += growth
	}
	r.chunk.Size, r.chunk.CompressedSize = r.plainSize, int64(len(r.pages))
	r.chunk.Encodings = []meta.Encoding{meta.Plain}
	return growth
}

func (f *footer) moveOffsets(recodings []*recoding) {
	move := func(offset *int64) {
		if before := sort.Search(len(recodings), func(i int) bool { return recodings[i].end > *offset }); before > 0 {
			*offset += recodings[before-1].moved
		}
	}
	for g := range f.RowGroups {
		group := &f.RowGroups[g]
		move(&group.Offset)
		for i := range group.Columns {
			column := &group.Columns[i]
			move(&column.Offset)
			move(&column.Chunk.DataPageOffset)
			move(&column.Chunk.DictionaryOffset)
			move(&column.Chunk.BloomFilterOffset)
		}
	}
}

var zstdCodec = zstd.Codec{Level: zstd.SpeedFastest}

// pageBuffers is the memory that recoding a page takes.
type pageBuffers struct {
	stored, old, plain, compressed, text []byte
	offsets                              []uint32
	integers                             []int64
}

var sparePageBuffers = sync.Pool{New: func() any { return new(pageBuffers) }}

func (r *recoding) recode(from io.ReaderAt) (err error) {
	defer recoverAsError(&err)
	if r.chunk.Codec != meta.Zstd || r.chunk.DictionaryOffset != 0 {
		return fmt.Errorf("cannot recode the column %v, which is %s in %v", r.chunk.Path, r.chunk.Codec, r.chunk.Encodings)
	}
	b := sparePageBuffers.Get().(*pageBuffers)
	defer sparePageBuffers.Put(b)
	b.stored = slices.Grow(b.stored[:0], int(r.end-r.start))[:r.end-r.start]
	if _, err := from.ReadAt(b.stored, r.start); err != nil {
		return err
	}
	for stored := bytes.NewBuffer(b.stored); stored.Len() > 0; {
		if err := r.recodePage(stored, b); err != nil {
			return fmt.Errorf("recode the column %v: %w", r.chunk.Path, err)
		}
	}
	return nil
}

// dataPageHeader is the header of a page of version 1, without the statistics that parquet-go would add to it.
type dataPageHeader struct {
	Type           meta.PageType `thrift:"1,required"`
	Size           int32         `thrift:"2,required"`
	CompressedSize int32         `thrift:"3,required"`
	Data           struct {
		NumValues          int32         `thrift:"1,required"`
		Encoding           meta.Encoding `thrift:"2,required"`
		DefinitionEncoding meta.Encoding `thrift:"3,required"`
		RepetitionEncoding meta.Encoding `thrift:"4,required"`
	} `thrift:"5,required"`
}

func (r *recoding) recodePage(stored *bytes.Buffer, b *pageBuffers) (err error) {
	var header dataPageHeader
	protocol := new(thrift.CompactProtocol)
	if err := thrift.NewDecoder(protocol.NewReader(stored)).Decode(&header); err != nil {
		return err
	}
	if b.old, err = zstdCodec.Decode(b.old, stored.Next(int(header.CompressedSize))); err != nil {
		return err
	}
	start := 0
	for range r.levels {
		start += 4 + int(binary.LittleEndian.Uint32(b.old[start:]))
	}
	b.plain = append(b.plain[:0], b.old[:start]...)
	switch header.Data.Encoding {
	case meta.DeltaLengthByteArray:
		err = b.appendText(b.old[start:])
	case meta.DeltaBinaryPacked:
		err = b.appendIntegers(b.old[start:], r.chunk.Type)
	default:
		err = fmt.Errorf("a page is in %s", header.Data.Encoding)
	}
	if err != nil {
		return err
	}
	if b.compressed, err = zstdCodec.Encode(b.compressed, b.plain); err != nil {
		return err
	}
	header.Data.Encoding, header.Size, header.CompressedSize = meta.Plain, int32(len(b.plain)), int32(len(b.compressed))
	encoded, err := thrift.Marshal(protocol, &header)
	r.pages = append(append(r.pages, encoded...), b.compressed...)
	r.plainSize += int64(len(encoded) + len(b.plain))
	return err
}

func (b *pageBuffers) appendText(encoded []byte) (err error) {
	b.text, b.offsets, err = new(delta.LengthByteArrayEncoding).DecodeByteArray(b.text, encoded, b.offsets)
	for i := 1; i < len(b.offsets) && err == nil; i++ {
		b.plain = appendPlainText(b.plain, b.text[b.offsets[i-1]:b.offsets[i]])
	}
	return err
}

// appendIntegers decodes 64 bits whatever the type, as that is how DuckDB has encoded them.
func (b *pageBuffers) appendIntegers(encoded []byte, physical meta.Type) (err error) {
	b.integers, err = new(delta.BinaryPackedEncoding).DecodeInt64(b.integers[:0], encoded)
	for _, value := range b.integers {
		if physical == meta.Int32 {
			b.plain = binary.LittleEndian.AppendUint32(b.plain, uint32(value))
		} else {
			b.plain = binary.LittleEndian.AppendUint64(b.plain, uint64(value))
		}
	}
	return err
}
