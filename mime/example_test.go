package mime_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"example.com/msh/mime"
)

func Example() {
	const invoice = "<Invoice/>"
	body, err := mime.Message{
		Envelope: []byte("<Envelope/>"),
		Attachments: []mime.Attachment{{
			ContentID: "invoice@acme", ContentType: "application/xml", Size: int64(len(invoice)),
			Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(invoice)), nil },
		}},
	}.Encode()
	if err != nil {
		log.Fatal(err)
	}

	// The receiver has the same two things from the HTTP request: its body and its Content-Type.
	r, err := mime.NewReader(body, body.ContentType, mime.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for part, err := r.Root(); !errors.Is(err, io.EOF); part, err = r.Next() {
		if err != nil {
			log.Fatal(err)
		}
		content, err := io.ReadAll(part)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %s\n", part.MediaType, content)
	}
	if err := body.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// application/soap+xml: <Envelope/>
	// application/xml: <Invoice/>
}

func ExampleCompress() {
	var part bytes.Buffer
	if err := mime.Compress(&part, strings.NewReader("<Invoice/>")); err != nil {
		log.Fatal(err)
	}
	payload, err := mime.Decompress(&part)
	if err != nil {
		log.Fatal(err)
	}
	// Only a read to the end has checked the checksum.
	if _, err := io.Copy(os.Stdout, payload); err != nil {
		log.Fatal(err)
	}
	if err := payload.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: <Invoice/>
}
