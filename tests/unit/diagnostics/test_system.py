from edge.diagnostics.system import check_system


def run_checks():
    return {result.subject: result for result in check_system(None)}


def test_check_system_reports_jetpack_and_power_mode(orin_nano):
    results = run_checks()
    assert (results["JetPack"].detail, results["JetPack"].status) == ("6 (Jetson Linux 36.4.3)", "ok")
    assert results["Power mode"].detail == "15W"


def test_check_system_warns_about_pip_opencv_on_jetson(orin_nano):
    result = run_checks()["OpenCV"]
    assert result.status == "warning"
    assert "from pip" in result.detail
    assert "uninstall opencv-python" in result.remedy


def test_check_system_rejects_jetpack_5(orin_nano):
    (orin_nano / "etc/nv_tegra_release").write_text("# R35 (release), REVISION: 4.1, GCID: 1")
    assert run_checks()["JetPack"].status == "problem"
