"""The ways in and out of the streaming engine: pipes, the microphone, subtitles, the server, and other tools."""
