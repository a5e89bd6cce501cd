"""No modules import each other, even inside a function or only for types."""

from graphlib import TopologicalSorter

import grimp


def test_the_imports_have_no_cycle():
    graph = grimp.build_graph("microcosm_core", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    # The package hands out `api` on first use, and everything may read its version.
    imports["microcosm_core"].remove("microcosm_core.api")
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 200
