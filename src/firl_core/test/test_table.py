import pytest

from firl_core.io.csv import read_table
from firl_geometry.errors import InputError


def read(tmp_path, content, optional=()):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    table = read_table(path, ["t", "cmd_vx"], "log", optional)
    return {name: column.tolist() for name, column in table.items()}


@pytest.mark.parametrize(
    "content",
    [
        "t,cmd_vx\n1000.5,-0.25\n2,1\n",
        "\ufeffT , Cmd VX\r\n1000.5 , -0.25\r\n\r\n,\r\n2,1",
        "t,cmd_vx\r1000.5,-0.25\r2,1\r",
        "Walk on the lawn, 3 May\n\ncmd_vx;note;t\n-0,25;a;1.000,5\n1;;2\n",
        'sep=,\nt,cmd_vx\n"1,000.5",−0.25\n2,+1\n',
        't,cmd_vx\n"1000,5","-0,25"\n2,1\n',
        "t (s)\tcmd_vx [m/s]\n1.0005E+03\t-.25\n2\t1\n".encode("utf-16"),
        "Température\nt;cmd_vx\ns;m/s\n1000.5;-0.25\n2;1\n".encode("cp1252"),
        "name,t,cmd_vx\na,1000.5,-0.25\ntotal recall,2,1\nTotal,1002.5,0.75\n",
        "t,cmd_vx\n1000.5,-0.25\nSubtotal:,-0.25\n2,1\nGRAND TOTAL,0.75\n",
        "# t cmd_vx\n1000.5   -0.25\n# a pause\n2 1\n",
        't,cmd_vx,note\n1000.5,-0.25,"two\nlines"\nt,cmd_vx,note\n2,1\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read(tmp_path, content) == {"t": [1000.5, 2], "cmd_vx": [-0.25, 1]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("t,speed\n1,2\n", "no column cmd_vx"),
        ("1,2\n3,4\n", "no header"),
        ("t,cmd_vx\n", "no rows"),
        ("t,cmd_vx,T\n1,2,3\n", "two columns are named t"),
        ("t (ms),cmd_vx\n1,2\n", "seconds"),
        ("t,cmd_vx\nms,m/s\n1,2\n", "line 2: t is 'ms'"),
        ("t,cmd_vx\n1,2\n2,nan\n", "line 3: cmd_vx is 'nan'"),
        ("t,cmd_vx\n1,1e999\n", "not a finite number"),
        ("t,cmd_vx\n1,1_0\n", "not a finite number"),
        ("t,cmd_vx\n#N/A,1\n", "line 2: t is '#N/A'"),
        ("t,cmd_vx\n1\n", "cmd_vx is empty"),
        ("t,cmd_vx\n1,0,5\n", "more cells"),
        ("t cmd_vx vy\n1 2\n", "fewer cells"),
        ("t;cmd_vx\n1,234;1\n", "decimals or thousands"),
        ("t;cmd_vx\n1.234;0,5\n", "one decimal mark"),
        ('t,cmd_vx,note\n1,2,"open\n3,4,x\n', "quotation mark"),
        pytest.param("t,cmd_vx" + "\n" * 1_000_001, "limit", id="too long"),
        (b"PK\x03\x04\x14\x00\x00\x00\x08\x00", "not a text file"),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)


def test_optional_columns_may_be_absent_or_empty_but_not_patchy(tmp_path):
    table = read(tmp_path, "t,cmd_vx,a,b\n1,2,3,\n", optional=["a", "b", "c"])
    assert table == {"t": [1], "cmd_vx": [2], "a": [3]}
    with pytest.raises(InputError, match="line 3: a is empty"):
        read(tmp_path, "t,cmd_vx,a\n1,2,3\n1,2,\n", optional=["a"])
