// An ordinary telebot bot. It answers "ping", and reads out a file that it is sent.
package main

import (
	"crypto/tls"
	"crypto/x509"
	"flag"
	"io"
	"log"
	"net/http"
	"strings"
	"time"

	tele "gopkg.in/telebot.v3"
)

// Made up.
const token = "1000000001:AAGoBotMadeUpForTests0123456789abcd"

func main() {
	ownRoots := flag.Bool("own-roots", false, "trust only the certificates that are compiled in")
	flag.Parse()

	settings := tele.Settings{Token: token, Poller: &tele.LongPoller{Timeout: 10 * time.Second}}
	if *ownRoots {
		roots := &tls.Config{RootCAs: x509.NewCertPool()}
		settings.Client = &http.Client{Transport: &http.Transport{TLSClientConfig: roots}}
	}
	bot, err := tele.NewBot(settings)
	if err != nil {
		log.Fatal(err)
	}

	bot.Handle(tele.OnText, func(c tele.Context) error {
		if c.Text() == "token" {
			return c.Send(token)
		}
		return c.Send(strings.Replace(c.Text(), "ping", "pong", 1))
	})
	bot.Handle(tele.OnDocument, func(c tele.Context) error {
		file, err := bot.File(&c.Message().Document.File)
		if err != nil {
			return err
		}
		defer file.Close()
		content, err := io.ReadAll(file)
		if err != nil {
			return err
		}
		return c.Send("It says " + string(content))
	})
	bot.Start()
}
