"""What `watch` reads from: lines of text, a folder, or an MQTT topic."""
