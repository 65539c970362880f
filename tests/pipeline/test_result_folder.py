from catsg.pipeline.result_folder import drafting


def draft_files(folder, *names):
    with drafting(folder) as draft:
        for name in ("outlines.npz", "summary.json", *names):
            (draft / name).touch()


def test_another_models_vocabulary_goes_with_its_result(tmp_path):
    draft_files(tmp_path / "case", "vocabulary.json", "overlay.mp4")
    (tmp_path / "case" / "edits.json").touch()
    draft_files(tmp_path / "case")
    left = {path.name for path in (tmp_path / "case").iterdir()}
    assert left == {"outlines.npz", "summary.json", "edits.json"}
