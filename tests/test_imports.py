from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_circle_even_for_types():
    graph = grimp.build_graph("wildgecu_tui", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # A `CycleError` names the circle.
    assert order.index("wildgecu_tui.agent.loop") < order.index("wildgecu_tui.engine.engine")
