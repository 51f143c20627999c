// The probe in Go. `mod.rs` says what it does.
package main

import (
	"io"
	"os"
	"strconv"
	"strings"
)

func obey(command, path string) (string, error) {
	switch command {
	case "read":
		contents, err := os.ReadFile(path)
		return string(contents), err
	case "skip":
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		contents, err := io.ReadAll(io.NewSectionReader(file, 2, 100))
		return string(contents), err
	case "list":
		entries, err := os.ReadDir(path)
		names := ""
		for _, entry := range entries {
			if entry.Name()[0] != '.' {
				names += entry.Name() + ","
			}
		}
		return names, err
	case "size":
		info, err := os.Stat(path)
		if err != nil {
			return "", err
		}
		return strconv.Itoa(int(info.Size())), nil
	case "env":
		if value, found := os.LookupEnv(path); found {
			return value, nil
		}
		return "", os.ErrNotExist
	case "write":
		return "ok", os.WriteFile(path, []byte("written"), 0o666)
	case "mkdir":
		return "ok", os.Mkdir(path, 0o777)
	case "remove":
		return "ok", os.Remove(path)
	}
	panic(command)
}

func main() {
	script, _ := io.ReadAll(os.Stdin)
	status := 0
	for words := strings.Fields(string(script)); len(words) > 0; words = words[2:] {
		answer, err := obey(words[0], words[1])
		if err != nil {
			answer, status = "error", 1
		}
		os.Stdout.WriteString(answer + "\n")
	}
	os.Exit(status)
}
