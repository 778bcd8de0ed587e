import os
import signal

from sampfx.io.scratch import scratch_folder


def test_a_killed_jobs_folder_goes_with_the_next_job_and_a_running_ones_stays(tmp_path):
    (tmp_path / ".sampfx-notes").mkdir()
    if not (child := os.fork()):
        try:
            with scratch_folder(tmp_path) as folder:
                (folder / "features").touch()
                os.kill(os.getpid(), signal.SIGKILL)
        finally:
            os._exit(1)
    os.waitpid(child, 0)
    (left,) = tmp_path.glob("*/features")
    with scratch_folder(tmp_path) as running, scratch_folder(tmp_path):
        assert running.is_dir() and not left.parent.exists()
    assert os.listdir(tmp_path) == [".sampfx-notes"]
