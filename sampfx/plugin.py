"""The one import that registers everything with MMDetection.

In a config: `custom_imports = dict(imports=["sampfx.plugin"])`.
"""

# ruff: noqa: F401
from sampfx.caller_state import importing_libraries

with importing_libraries():
    import sampfx.applications.instrument_metric
    import sampfx.applications.logo_detector
    import sampfx.applications.weather
    import sampfx.datasets
    import sampfx.datasets.loaded_proposals
    import sampfx.engine
    import sampfx.metrics
    import sampfx.models
    import sampfx.upstream.checkpoint_code
    import sampfx.upstream.checkpoint_schemes
    import sampfx.upstream.loading_steps
    import sampfx.upstream.lvis_float
    import sampfx.upstream.process_group
    import sampfx.upstream.thin_images
