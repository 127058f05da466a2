def test_first(rig):
    rig.sql("CREATE TABLE t (id int PRIMARY KEY, v text, at timestamptz DEFAULT now()); INSERT INTO t SELECT n, 'v' || n FROM generate_series(1, 1000) n")
    print(rig.run())
    rig.assert_equal()
    rig.sql("UPDATE t SET v = 'x' WHERE id < 10; DELETE FROM t WHERE id > 990; UPDATE t SET id = 5000 WHERE id = 20")
    rig.assert_equal()
    print(rig.objects())
def test_second(rig):
    test_first(rig)
