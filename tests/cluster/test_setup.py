"""What is said when Dask, or a cluster, is not there."""

from tests.support import run_child


def test_without_dask_and_without_a_cluster():
    run_child("""
        sys.modules["distributed"] = None
        with pytest.raises(ImportError, match="dtrs.dask needs distributed: pip install"):
            import dtrs.dask
        del sys.modules["distributed"]
        import dask.array as da
        model = dtrs.dask.DecisionTreeRegressor().fit(column(ROWS), STEP)
        assert_array_equal(model.predict(da.from_array(column(ROWS), 7)).compute(), STEP)
        with pytest.raises(ValueError, match="distributed.Client"):
            model.fit(da.from_array(column(ROWS)), STEP)
    """)
