"""What `watch` reads from: lines of text, a folder, an MQTT topic or an OPC UA server."""
