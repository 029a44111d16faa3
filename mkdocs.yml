site_name: spatialtests
site_description: A pytest suite that decides whether a vision-language model's spatial skills are good enough to ship.
use_directory_urls: false  # So that the built site also opens from a folder.

theme:
  name: readthedocs
  highlightjs: false  # It would be fetched from the network.
  navigation_depth: 2
extra_css: [site.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Glossary: glossary.md
  - How to:
      - how-to/install.md
      - how-to/connect-a-model.md
      - how-to/gate-a-training-checkpoint.md
      - how-to/move-from-another-harness.md
      - how-to/choose-a-checkpoint.md
      - how-to/choose-gates.md
      - how-to/gate-in-ci.md
      - how-to/investigate-a-block.md
      - how-to/accept-a-release.md
      - how-to/change-the-data.md
      - how-to/stop-early.md
      - how-to/check-a-quantised-model.md
      - how-to/gate-your-own-data.md
      - how-to/gate-on-video.md
      - how-to/write-python.md
      - how-to/run-on-many-gpus.md
      - how-to/clean-the-cache.md
      - how-to/check-that-the-model-looks.md
      - how-to/gate-a-pointing-model.md
      - how-to/gate-a-model-that-draws.md
      - how-to/grade-free-text.md
      - how-to/add-depth.md
  - Reference:
      - reference/thresholds.md
      - reference/options.md
      - reference/commands.md
      - reference/baselines.md
      - reference/probes.md
      - reference/statistics.md
      - reference/reports.md
      - formats.md
      - reference/own-data.md
      - reference/python.md
      - reference/models.md
      - reference/families.md
      - reference/vllm.md
      - reference/video.md
      - reference/running.md
      - reference/ray.md
      - reference/depth.md
      - reference/reading.md
      - reference/pointing.md
      - reference/judge.md
      - reference/pictures.md
      - reference/builder.md
  - Benchmarks:
      - Overview: benchmarks/index.md
      - benchmarks/tabletop.md
      - benchmarks/sphere.md
      - benchmarks/cv_bench.md
      - benchmarks/blink.md
      - benchmarks/embspatial.md
      - benchmarks/erqa.md
      - benchmarks/omnispatial.md
      - benchmarks/threedsr.md
      - benchmarks/realworldqa.md
      - benchmarks/sat.md
      - benchmarks/mindcube.md
      - benchmarks/mmsi.md
      - benchmarks/viewspatial.md
      - benchmarks/vsi_bench.md
      - benchmarks/refspatial.md
      - benchmarks/robospatial.md
      - benchmarks/where2place.md
      - benchmarks/roboafford.md
      - benchmarks/point_bench.md
      - benchmarks/refcoco.md
      - benchmarks/q_spatial.md
      - benchmarks/ssrbench.md
      - benchmarks/ir3d.md
      - benchmarks/spatialgen.md
  - The project:
      - limits.md
      - performance.md
      - architecture.md
      - contributing.md
