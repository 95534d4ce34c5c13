from wonted.demo.parts import photographs
from wonted.live.sources.drop_folder import DropFolder
from wonted.reading.images import encode


def test_photos_are_taught_dropped_shown_and_taught_as_normal(client, monitor, events, tmp_path):
    good = [encode(photo, "JPEG") for photo in photographs("washer", 4)]
    files = [("files", (f"{number}.jpg", photo)) for number, photo in enumerate(good)]
    taught = client.post("/tasks/washer/learn?resolution=112", files=files).json()
    assert taught["lessons"]["washer"]["source"] == "an upload"

    stained = encode(*photographs("washer", 1, 50, "stain"), "JPEG")
    (tmp_path / "stained.jpg").write_bytes(stained)
    folder = DropFolder(tmp_path, monitor, None, 0, print)
    folder.finished_files()
    folder.check(*folder.finished_files())
    (tmp_path / "stained.jpg").unlink()
    [event] = events
    assert (event.incident.task, event.incident.kind) == ("washer", "unusual")
    assert client.get(f"/incidents/{event.id}/exhibit").headers["Content-Type"] == "image/jpeg"

    def paths_that_alarm():
        answer = client.post("/check?keep=false", files={"files": ("mine.jpg", stained)}).json()
        return [incident["path"] for incident in answer["incidents"]]

    assert paths_that_alarm() == ["mine.jpg"]
    client.post(f"/incidents/{event.id}/normal")
    assert paths_that_alarm() == []
    assert events == [event]
