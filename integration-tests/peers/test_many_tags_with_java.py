"""Java works beside the files that only this project knows, and its tags are seen past them."""

from soundness import folder_of


def test_java_ignores_summaries_and_turns_and_its_tags_keep_their_files(lake):
    def overwrite(n):
        return f"INSERT OVERWRITE t VALUES ({n});"

    def tagged(n):
        return f"{overwrite(n)} CALL sys.create_tag('t', 'v{n}'); CALL sys.create_branch('t', 'b{n}', 'v{n}');"

    short = "'snapshot.num-retained.min' = '1', 'snapshot.num-retained.max' = '1'"
    lake.sql(f"CREATE TABLE t (n INT) WITH ({short});" + "".join(map(tagged, range(1, 13))))
    lake.sql(overwrite(0) + overwrite(13))
    folder = folder_of(lake)
    assert (folder / "tag/SUMMARY").exists()
    assert (folder / "branch/SUMMARY").exists()
    (folder / "snapshot/TURN").write_text("0")

    lake.java_op("history", words="tag v13 14")
    lake.java_op("history", words="branch b13 v12")
    lake.java_op("write", rows=[[99]])
    lake.sql(overwrite(14) + overwrite(15))
    for n in range(1, 14):
        assert lake.java_op("read", options={"scan.tag-name": f"v{n}"}) == [(n,)]
    assert lake.java_op("read", "t$branch_b13") == [(12,)]
    assert lake.sql("CALL sys.check('t')") == []
