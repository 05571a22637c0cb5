def test_usage_errors_exit_2(run):
    assert "--crop" in run("detect", "somewhere", status=2).stderr
