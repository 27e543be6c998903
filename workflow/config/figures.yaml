# A panel is the run that `runs` and its own keys describe; `reads` lists the files of it to draw.
figures:
  figure2:
    caption: Angles of generated elements on the arrow. Dashed lines mark C4. Below, for partial C4, the elements given each single arrow.
    notebook: angles
    reads: [samples, model, clouds]
    runs: { dataset: arrow, target: C4, hypothesis: SO2 }
    panels:
      - { label: SO(2) to C4 }
      - { label: GL(2)+ L to C4, hypothesis: GL2_L }
      - { label: GL(2)+ M to C4, hypothesis: GL2_M }
      - { label: SO(2) to partial C4, target: partial_C4 }
  figure3:
    caption: Generated elements of SO(3) on the tetrahedron. Rings mark the true elements, and each point is offset in the direction of its roll.
    notebook: mollweide
    reads: [samples]
    runs: { dataset: tetrahedron }
    panels:
      - &tet { label: Tet, target: Tet }
      - &oct { label: Oct, target: Oct }
      - &circle { label: SO(2) z, target: SO2_z }
      - &tilted { label: SO(2) tilted, target: SO2_tilted }
      - &ico_uniform { label: Ico without the power schedule, target: Ico, time_schedule: uniform }
      - &ico_power { label: Ico with the power schedule, target: Ico, time_schedule: power5 }
  figure4:
    caption: Five samples on their way from the prior, towards a finite and a continuous group. Grey is the cloud that each began from.
    <<: &progression { notebook: progression, reads: [model, clouds], runs: { dataset: tetrahedron } }
    panels: [*tet, *circle]
  figure5:
    caption: The canonical arrow and tetrahedron.
    notebook: datasets
    reads: [shapes]
    panels:
      - { label: Arrow, dataset: arrow, target: C4, hypothesis: SO2 }
      - { label: Irregular tetrahedron, dataset: tetrahedron, target: Tet }
  figure6:
    caption: Shapes of {dataset}. Each is shown upright, and below it rotated by an element of Tet, with the points of its cloud in blue.
    notebook: datasets
    reads: [shapes]
    panels: [{ label: Tet, dataset: modelnet10, target: Tet }]
  figure7:
    caption: One path of the flow from SO(2) to C4, with its velocity towards each mode and the modes' exact posterior.
    <<: &scalar
      notebook: scalar_flow
      reads: [model]
      panels: [{ label: C4, dataset: angle, target: C4, hypothesis: SO2, method: lieflow_scalar }]
    options: { view: one_path }
  figure8:
    caption: The posterior over where a path ends, and its entropy, by Algorithm 4 and in closed form.
    <<: *scalar
    options: { view: posterior, classes: 2 }
  figure9:
    caption: An even grid of angles carried by the learnt flow, with its velocities.
    <<: *scalar
    options: { view: grid }
  figure10:
    caption: The paths of 100 samples from SO(2) to C4.
    <<: *scalar
    options: { view: paths }
  figure11:
    caption: As Figure 8, for paths that start nearest to each of the four modes.
    <<: *scalar
    options: { view: posterior, classes: 4 }
  figure12:
    caption: Phase portraits of the learnt velocity, beside the exact one.
    <<: *scalar
    options: { view: phases }
  figure13:
    caption: The density of the power time schedule.
    notebook: schedule_densities
    options: { powers: [1, 2, 3, 4, 5] }
  figure14:
    caption: >-
      Five samples on their way to Ico, without and with the power schedule. The panels differ only
      under the paper preset: the default recipe finds Ico with either schedule.
    <<: *progression
    panels: [*ico_uniform, *ico_power]
  figure15:
    caption: W1 and precision for Ico during training, by the skewness of the time schedule.
    notebook: schedules
    reads: [curve]
    runs: { dataset: tetrahedron, target: Ico }
    panels:
      - { label: Skew 1, time_schedule: uniform }
      - { label: Skew 2, time_schedule: power2 }
      - { label: Skew 3, time_schedule: power3 }
      - { label: Skew 4, time_schedule: power4 }
      - { label: Skew 5, time_schedule: power5 }
  figure16:
    caption: Five samples on one hop from GL(2)+ to C4, at 21 times. Colour is the determinant.
    <<: *progression
    options: { steps: 20 }
    panels: [{ label: GL(2)+ M to C4, dataset: arrow, target: C4, hypothesis: GL2_M }]
  figure17:
    caption: Paths of 100 samples' centroids, in their first two principal components.
    <<: *progression
    notebook: trajectories
    panels: [*tet, *oct, *circle, *ico_power]
  figure18: { <<: *progression, caption: Five samples on their way to Tet., panels: [*tet] }
  figure19: { <<: *progression, caption: Five samples on their way to Oct., panels: [*oct] }
  figure20: { <<: *progression, caption: Five samples on their way to Ico., panels: [*ico_power] }
  figure21: { <<: *progression, caption: Five samples on their way to SO(2)., panels: [*circle] }
  figure22:
    caption: Generated elements of SO(3) on {dataset}. Rings mark the true elements, and each point is offset in the direction of its roll.
    notebook: mollweide
    reads: [samples]
    runs: { dataset: modelnet10 }
    panels:
      - *tet
      - *oct
      - *circle
      - *tilted
      - *ico_uniform
      - *ico_power
      - { label: Ico with 5% masked, target: Ico, condition: mask5 }
      - { label: Ico with 10% masked, target: Ico, condition: mask10 }
  robustness:
    caption: W1 and precision for Ico on {dataset}, as the data gets harder.
    notebook: robustness
    table: robustness
  groups:
    caption: >-
      Subgroups of SO(4), SE(3) and SO(1,3), by both methods after registration. Above, where samples
      map one point, in the two principal axes of its true orbit, which is grey. Below, each sample's
      distance from the true group.
    notebook: orbits
    reads: [samples]
    options: { rows: [LieFlow, LieGAN (tuned)] }
    runs: { dataset: gaussian4, method: lieflow_aligned }
    panels:
      - &binary_tet { label: Binary Tet in SO(4), target: binary_Tet, hypothesis: SO4 }
      - &torus { label: Torus in SO(4), target: torus, hypothesis: SO4 }
      - &offset_tet { label: Offset Tet in SE(3), target: offset_Tet, hypothesis: SE3, dataset: gaussian3 }
      - &boosted_oct { label: "Boosted Oct in SO(1,3)", target: boosted_Oct, hypothesis: SO1_3 }
      - &boosted_so3 { label: "Boosted SO(3) in SO(1,3)", target: boosted_SO3, hypothesis: SO1_3 }
      - { <<: *binary_tet, method: liegan_aligned }
      - { <<: *torus, method: liegan_aligned }
      - { <<: *offset_tet, method: liegan_aligned }
      - { <<: *boosted_oct, method: liegan_aligned }
      - { <<: *boosted_so3, method: liegan_aligned }

# The real-data experiment of the paper's later version, on skeletons.npz in the data directory.
skeletons:
  caption: >-
    Skeletons that LieFlow generates from random rotations, beside the data. It is told neither the
    vertical axis nor the headings. A change of heading in the data is that between two random poses.
  method: lieflow
  stand_in_clouds: 10000
