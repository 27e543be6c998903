# An experiment is an entry here, not code. docs/configuration.md explains every key.
# Change a top-level key for one run with, for example, `snakemake --config seeds=3`.

preset: default # default, paper or smoke: a file in workflow/presets/
seeds: 1
data: null # directory of official archives; null looks in data/ and falls back on stand-ins
results: results
device: auto # auto, cpu or cuda
compile: false # on a GPU, pass the losses through torch.compile
cuda_graph: true # on a GPU, replay each training step as a CUDA graph
checkpoint_seconds: 30
partial_tables: false # if true, tables and `claims` train nothing, and mark what has no model

samples: 20000 # elements drawn from each model
block: 5000 # W1 compares this many with as many true draws

downloads: # what the `download` target puts in the data directory
  ModelNet10.zip: # for academic use only
    url: http://3dvision.princeton.edu/projects/2014/3DShapeNets/ModelNet10.zip
    mirrors:
      - http://3dshapenets.cs.princeton.edu/ModelNet10.zip
      - https://modelnet.cs.princeton.edu/ModelNet10.zip
    sha256: 9d8679435fc07d1d26f13009878db164a7aa8ea5e7ea3c8880e42794b7307d51
  t10k-images-idx3-ubyte.gz:
    url: https://ossci-datasets.s3.amazonaws.com/mnist/t10k-images-idx3-ubyte.gz
    mirrors:
      - https://storage.googleapis.com/cvdf-datasets/mnist/t10k-images-idx3-ubyte.gz
    sha256: 8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6
  train-images-idx3-ubyte.gz:
    url: https://ossci-datasets.s3.amazonaws.com/mnist/train-images-idx3-ubyte.gz
    mirrors:
      - https://storage.googleapis.com/cvdf-datasets/mnist/train-images-idx3-ubyte.gz
    sha256: 440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609
  coil-20-proc.zip:
    url: https://www.cs.columbia.edu/CAVE/databases/SLAM_coil-20_coil-100/coil-20/coil-20-proc.zip
    mirrors:
      - https://cave.cs.columbia.edu/old/databases/SLAM_coil-20_coil-100/coil-20/coil-20-proc.zip
    sha256: 517c5594820eb40066ba0ff6842e7f09392bf7fde849bf9cb9c28445b0f29e88
  smallnorb-5x46789x9x18x6x2x96x96-training-dat.mat.gz:
    url: https://cs.nyu.edu/~ylclab/data/norb-v1.0-small/smallnorb-5x46789x9x18x6x2x96x96-training-dat.mat.gz
    mirrors:
      - https://cs.nyu.edu/~yann/data/norb-v1.0-small/smallnorb-5x46789x9x18x6x2x96x96-training-dat.mat.gz
    sha256: 5ffd6272a07d32695ee1082a26a41a93a37aab8c28da047f8c34ed348d214873
  smallnorb-5x46789x9x18x6x2x96x96-training-cat.mat.gz:
    url: https://cs.nyu.edu/~ylclab/data/norb-v1.0-small/smallnorb-5x46789x9x18x6x2x96x96-training-cat.mat.gz
    mirrors:
      - https://cs.nyu.edu/~yann/data/norb-v1.0-small/smallnorb-5x46789x9x18x6x2x96x96-training-cat.mat.gz
    sha256: 2784e542c1922060691090952b6cd6278879a216c90f81476f0f00256d42cdaa
  smallnorb-5x46789x9x18x6x2x96x96-training-info.mat.gz:
    url: https://cs.nyu.edu/~ylclab/data/norb-v1.0-small/smallnorb-5x46789x9x18x6x2x96x96-training-info.mat.gz
    mirrors:
      - https://cs.nyu.edu/~yann/data/norb-v1.0-small/smallnorb-5x46789x9x18x6x2x96x96-training-info.mat.gz
    sha256: de7eb932ebe7a4ee16217fead60660d0eb3d23632c2f4d1c51f88c501c17bf32
  smallnorb-5x01235x9x18x6x2x96x96-testing-dat.mat.gz:
    url: https://cs.nyu.edu/~ylclab/data/norb-v1.0-small/smallnorb-5x01235x9x18x6x2x96x96-testing-dat.mat.gz
    mirrors:
      - https://cs.nyu.edu/~yann/data/norb-v1.0-small/smallnorb-5x01235x9x18x6x2x96x96-testing-dat.mat.gz
    sha256: cf7104eed3e51174d2f65b66d1e5878b9da233b886f161b0d88f4510ba2c7474
  smallnorb-5x01235x9x18x6x2x96x96-testing-cat.mat.gz:
    url: https://cs.nyu.edu/~ylclab/data/norb-v1.0-small/smallnorb-5x01235x9x18x6x2x96x96-testing-cat.mat.gz
    mirrors:
      - https://cs.nyu.edu/~yann/data/norb-v1.0-small/smallnorb-5x01235x9x18x6x2x96x96-testing-cat.mat.gz
    sha256: ecaf6d5bb8c3bc5eab9cf0258f6d2198dd474e016e374836fc097f2e5ff509ff
  smallnorb-5x01235x9x18x6x2x96x96-testing-info.mat.gz:
    url: https://cs.nyu.edu/~ylclab/data/norb-v1.0-small/smallnorb-5x01235x9x18x6x2x96x96-testing-info.mat.gz
    mirrors:
      - https://cs.nyu.edu/~yann/data/norb-v1.0-small/smallnorb-5x01235x9x18x6x2x96x96-testing-info.mat.gz
    sha256: 16adf314226327ee006d1a44db8cfef52773c06c829951d5653a9f6f310248a2
  vgg16.tv_in1k.safetensors: # for LPIPS
    url: https://huggingface.co/timm/vgg16.tv_in1k/resolve/main/model.safetensors
    sha256: 57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8

hypotheses: {} # groups of your own, by a basis of the Lie algebra: see docs/groups.md

targets:
  C4: { cyclic: 4 }
  partial_C4: { cyclic: 4, observed: [0, 1, 3] }
  Tet: { finite: T }
  Oct: { finite: O }
  Ico: { finite: I }
  SO2_z: { axis: [0, 0, 1] }
  SO2_tilted: { axis: [0, 0.5, -0.8660254037844386] }
  binary_Tet: # left multiplication by the quaternions i and (1 + i + j + k) / 2: 24 elements
    generators:
      - [[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 0, -1], [0, 0, 1, 0]]
      - [[0.5, -0.5, -0.5, -0.5], [0.5, 0.5, -0.5, 0.5], [0.5, 0.5, 0.5, -0.5], [0.5, -0.5, 0.5, 0.5]]
  torus:
    basis:
      - [[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]]
      - [[0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, -1], [0, 0, 1, 0]]
  offset_Tet: { finite: T, centre: [0.8, -0.5, 0.3] }
  boosted_Oct:
    generators:
      - [[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]]
      - [[1, 0, 0, 0], [0, 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0]]
    conjugate_by: &boost # to 0.6 c along (0.36, 0.48, 0.8)
      - [1.25, 0.27, 0.36, 0.6]
      - [0.27, 1.0324, 0.0432, 0.072]
      - [0.36, 0.0432, 1.0576, 0.096]
      - [0.6, 0.072, 0.096, 1.16]
  boosted_SO3:
    basis:
      - [[0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, -1], [0, 0, 1, 0]]
      - [[0, 0, 0, 0], [0, 0, 0, 1], [0, 0, 0, 0], [0, -1, 0, 0]]
      - [[0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 0]]
    conjugate_by: *boost

datasets:
  angle: { source: angle, clouds: 20000 } # one point on the circle: Appendix D's scalar
  arrow: { source: arrow, clouds: 20000 }
  tetrahedron: { source: tetrahedron, clouds: 20000 }
  modelnet10: { source: modelnet, per_class: 10, points: 128, clouds: 50000, stand_in: furniture }
  furniture: { source: furniture, per_class: 10, points: 128, clouds: 50000 }
  gaussian3: { source: gaussian, size: [10, 16, 3], clouds: 20000 } # shapes, points, dimensions
  gaussian4: { source: gaussian, size: [10, 16, 4], clouds: 20000 }

conditions: # what is done to a data set
  clean: {}
  mask5: { mask: 0.05 }
  mask10: { mask: 0.1 }
  mask20: { mask: 0.2 }
  mask30: { mask: 0.3 }
  noise2: { noise: 0.02 }
  noise5: { noise: 0.05 }
  noise10: { noise: 0.1 }
  clouds5000: { clouds: 5000 }
  clouds1500: { clouds: 1500 }
  clouds500: { clouds: 500 }
  shuffled: { shuffle: true }
  new_shapes: { new_shapes: true, clouds: 20000 }
  unaligned: { new_shapes: true, clouds: 20000, shuffle: true, noise: 0.05, mask: 0.1 }
  # The noise of the paper's later version: a random rotation of the whole cloud, and masking.
  rotation5: { rotation_noise: 0.05, mask: 0.05 }
  rotation10: { rotation_noise: 0.1, mask: 0.1 }

time_schedules: # each replaces a method's `time_powers`, and nothing else
  uniform: [1]
  power2: [2]
  power3: [3]
  power4: [4]
  power5: [5]

# Overrides of the library's methods (lieflow/config/symmetry.py), and entries of your own:
#   lieflow: { settings: { steps: 4800 } }
#   wide: { like: lieflow, settings: { network: { width: 256 } } }
methods: {}

# A search tries every combination of one choice from each line of its grid.
tuning:
  on_runs:
    - { dataset: modelnet10, target: Tet }
    - { dataset: modelnet10, target: Ico, condition: noise5 }
    - { dataset: modelnet10, target: SO2_tilted }
  searches:
    liegan_tuned:
      keep: 3
      grid:
        - [{ generators: 1 }, { generators: 3 }]
        - - { law: gaussian, spread: 1 }
          - { law: uniform, spread: 3 }
          - { law: integers, spread: 2 }
          - { law: integers, spread: 3 }
          - { law: integers, spread: 10 }
        - [{ repulsion: 0.1 }, { repulsion: 1 }, { repulsion: 10 }]
    augerino:
      keep: 1
      grid:
        - [{ reward: 0.01 }, { reward: 0.05 }, { reward: 0.25 }]
    sgm:
      keep: 1
      grid:
        - [{ kernels: 256 }, { kernels: 512 }]
        - [{ density_optimiser: { learning_rate: 1.0e-2 } }, { density_optimiser: { learning_rate: 3.0e-2 } }]
    align:
      keep: 1
      grid:
        - [{ radius: 0.1 }, { radius: 0.25 }, { radius: 0.5 }]
        - [{ rounds: 1 }, { rounds: 3 }]

# A cell is the run that `runs`, its column and its row describe together; the later one wins.
# `paper` lists the W1 that the paper reports in each column.
tables:
  table1:
    caption: W1 between generated and true elements of C4, on the 2D arrow.
    runs: { dataset: arrow, target: C4 }
    columns:
      - { label: SO(2), hypothesis: SO2 }
      - { label: GL(2)+ L, hypothesis: GL2_L }
      - { label: GL(2)+ M, hypothesis: GL2_M }
    rows:
      - { label: LieGAN (1 generator), method: liegan, hypothesis: SO2, paper: [1.688, 1.688, 1.688] }
      - { label: LieGAN (4 generators), method: liegan, hypothesis: GL2_L, paper: [1.672, 1.672, 1.672] }
      - { label: LieFlow, method: lieflow, paper: [0.072, 1.321, 0.428] }
      - { label: LieFlow (one hop), method: lieflow_one_hop, only: [GL(2)+ L, GL(2)+ M], skip_presets: [paper] }
      - &pooled { label: LieFlow (pooled), method: lieflow_pooled, skip_presets: [paper] }
      - &guess { label: Uniform guess, method: uniform }
  table2a:
    caption: W1 between generated and true subgroups of SO(3), on the irregular tetrahedron.
    runs: { dataset: tetrahedron }
    columns: &table2_columns
      - { label: Tet, target: Tet }
      - { label: Oct, target: Oct }
      - { label: SO(2) z, target: SO2_z }
      - { label: SO(2) tilted, target: SO2_tilted }
      - { label: Ico, target: Ico }
      - { label: Ico w/o power, target: Ico, time_schedule: uniform }
      - { label: Ico w/ power, target: Ico, time_schedule: power5 }
    rows:
      - { label: LieGAN, method: liegan, paper: [2.326, 2.198, 0.0693, 0.0309, 1.861, 1.861, 1.861] }
      - { label: LieFlow, method: lieflow, paper: [0.0885, 0.0962, 0.0429, 0.0299, 0.118, 0.319, 0.118] }
      - *pooled
      - *guess
  table2b:
    caption: W1 between generated and true subgroups of SO(3), on rotated {dataset}.
    runs: { dataset: modelnet10 }
    columns: *table2_columns
    rows:
      - { label: LieGAN, method: liegan, paper: [2.291, 2.233, 0.0291, 0.0621, 1.828, 1.828, 1.828] }
      - { label: LieFlow, method: lieflow, paper: [0.113, 0.125, 0.0461, 0.0472, 0.156, 0.717, 0.156] }
      - *pooled
      - *guess
  table3:
    caption: W1 for Ico on rotated {dataset}, with a share of the points masked.
    runs: { dataset: modelnet10, target: Ico }
    columns:
      - { label: 0%, condition: clean }
      - { label: 5%, condition: mask5 }
      - { label: 10%, condition: mask10 }
    rows:
      - { label: LieFlow, method: lieflow, paper: [0.156, 0.186, 0.212] }
      - *pooled
      - *guess
  table4:
    caption: W1 for Ico on the tetrahedron, by the skewness of the power time schedule.
    runs: { dataset: tetrahedron, target: Ico }
    columns:
      - { label: Skew 1, time_schedule: uniform }
      - { label: Skew 2, time_schedule: power2 }
      - { label: Skew 3, time_schedule: power3 }
      - { label: Skew 4, time_schedule: power4 }
      - { label: Skew 5, time_schedule: power5 }
    rows:
      - { label: LieFlow, method: lieflow, paper: [0.328, 0.171, 0.137, 0.121, 0.118] }
      - *guess
  partial_c4:
    caption: W1 against all of C4, on arrows that show only three of its four poses.
    runs: { dataset: arrow, target: partial_C4 }
    columns: [{ label: SO(2), hypothesis: SO2 }]
    rows: [{ label: LieFlow, method: lieflow }]
  baselines:
    caption: W1 of every method on rotated {dataset}.
    runs: { dataset: modelnet10 }
    columns: &targets
      - { label: Tet, target: Tet }
      - { label: Oct, target: Oct }
      - { label: SO(2) z, target: SO2_z }
      - { label: SO(2) tilted, target: SO2_tilted }
      - { label: Ico, target: Ico }
    rows: &all_methods
      - { label: LieFlow, method: lieflow }
      - *pooled
      - &aligned { label: LieFlow (after registration), method: lieflow_aligned }
      - { label: LieGAN, method: liegan }
      - { label: "LieGAN (tuned, selected by registration)", method: liegan_tuned }
      - { label: Augerino, method: augerino }
      - { label: SGM (our variant), method: sgm }
      - &alignment { label: Alignment (registration), method: align }
      - *guess
      - { label: Identity, method: identity }
  unaligned:
    caption: >-
      W1 of every method on {dataset} when every cloud is a new shape, shuffled, with noise 0.05
      and 10% masked.
    runs: { dataset: modelnet10, condition: unaligned }
    columns: *targets
    rows: *all_methods
  robustness:
    caption: W1 for Ico on rotated {dataset}, as the data gets harder.
    runs: { dataset: modelnet10, target: Ico }
    columns:
      - { label: Clean, condition: clean }
      - { label: Noise 0.02, condition: noise2 }
      - { label: Noise 0.05, condition: noise5 }
      - { label: Noise 0.1, condition: noise10 }
      - { label: Mask 10%, condition: mask10 }
      - { label: Mask 20%, condition: mask20 }
      - { label: Mask 30%, condition: mask30 }
      - { label: "5,000 clouds", condition: clouds5000 }
      - { label: "1,500 clouds", condition: clouds1500 }
      - { label: 500 clouds, condition: clouds500 }
      - { label: "Rotation 0.05, mask 5%", condition: rotation5 }
      - { label: "Rotation 0.1, mask 10%", condition: rotation10 }
      - { label: Shuffled, condition: shuffled }
      - { label: New shapes, condition: new_shapes }
    rows:
      - { label: LieFlow, method: lieflow }
      - *pooled
      - *aligned
      - { label: SGM (our variant), method: sgm }
      - *alignment
      - { label: Uniform guess, method: uniform, condition: clean }
  headline:
    caption: W1 on rotated {dataset}, as in the paper, degraded, and unaligned.
    runs: { dataset: modelnet10 }
    columns:
      - { label: Tet, target: Tet }
      - { label: Oct, target: Oct }
      - { label: SO(2) z, target: SO2_z }
      - { label: SO(2) tilted, target: SO2_tilted }
      - { label: Ico, target: Ico }
      - { label: "Ico, 10% masked", target: Ico, condition: mask10 }
      - { label: "Ico, noise 0.1", target: Ico, condition: noise10 }
      - { label: "Ico, 1,500 clouds", target: Ico, condition: clouds1500 }
      - { label: "Tet, unaligned", target: Tet, condition: unaligned }
      - { label: "Oct, unaligned", target: Oct, condition: unaligned }
      - { label: "SO(2) z, unaligned", target: SO2_z, condition: unaligned }
      - { label: "SO(2) tilted, unaligned", target: SO2_tilted, condition: unaligned }
      - { label: "Ico, unaligned", target: Ico, condition: unaligned }
    rows:
      - label: LieFlow
        method: lieflow
        paper: [0.113, 0.125, 0.0461, 0.0472, 0.156, 0.212, null, null, null, null, null, null, null]
      - *pooled
      - *alignment
  groups:
    caption: W1 for subgroups of SO(4), SE(3) and SO(1,3), on ten shapes of 16 Gaussian points.
    runs: { dataset: gaussian4 }
    columns:
      - { label: Binary Tet in SO(4), target: binary_Tet, hypothesis: SO4 }
      - { label: Torus in SO(4), target: torus, hypothesis: SO4 }
      - { label: Offset Tet in SE(3), target: offset_Tet, hypothesis: SE3, dataset: gaussian3 }
      - { label: "Boosted Oct in SO(1,3)", target: boosted_Oct, hypothesis: SO1_3 }
      - { label: "Boosted SO(3) in SO(1,3)", target: boosted_SO3, hypothesis: SO1_3 }
    rows:
      - *aligned
      - { label: LieGAN, method: liegan }
      - { label: "LieGAN (tuned, after registration)", method: liegan_aligned }
      - *alignment
      - { label: Prior, method: uniform }
  paper_check:
    caption: The three runs that check the `paper` preset against the paper's own figures.
    runs: { dataset: tetrahedron, target: Ico }
    columns:
      - { label: SO(2) to C4, dataset: arrow, target: C4, hypothesis: SO2 }
      - { label: Ico w/o power, time_schedule: uniform }
      - { label: Ico w/ power, time_schedule: power5 }
    rows:
      - { label: LieFlow, method: lieflow, paper: [0.072, 0.319, 0.118] }

# One setting over several values, as a table with the sweep's name:
#   widths: { runs: { dataset: tetrahedron, target: Ico }, setting: network.width, values: [32, 64], seeds: 5 }
sweeps: {}

# Your own files, as in docs/discovery.md:  NAME: { file: clouds.npy, hypothesis: SO3 }
own_data: {}
