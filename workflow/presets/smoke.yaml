# Every rule, barely trained: it shows that the workflow runs, and nothing else.

samples: 400
block: 200
skeletons: { stand_in_clouds: 200 }
datasets:
  angle: { clouds: 200 }
  arrow: { clouds: 200 }
  tetrahedron: { clouds: 200 }
  gaussian3: { clouds: 200 }
  gaussian4: { clouds: 200 }
  modelnet10: { per_class: 1, points: 32, clouds: 200 }
  furniture: { per_class: 1, points: 32, clouds: 200 }
methods:
  lieflow:
    settings: { steps: 20, batch: 64, sampler: { steps: 4, hops: 2 } }
  lieflow_aligned:
    settings: { steps: 20, batch: 64, sampler: { steps: 4, hops: 2 } }
  liegan:
    settings: { steps: 10 }
  liegan_tuned:
    settings: { steps: 5 }
  augerino:
    settings: { steps: 10 }
  sgm:
    settings: { steps: 10, density_steps: 10 }
  align:
    settings: { kept: 200 }
views:
  every_dataset: { size: 16 }
  lpips_pairs: 4
  datasets:
    abo: { objects: 4 }
    complex_brdfs: { objects: 4 }
    modelnet10_renders: { per_class: 1, unseen_per_class: 1, views: 66 }
    modelnet10_upright: { per_class: 1, unseen_per_class: 1, views: 66, stretched_copies: 1 }
    furniture_upright: { per_class: 2, views: 54 }
    furniture_renders: { per_class: 2, views: 54 }
    furniture_light: { per_class: 2 }
    furniture_shiny: { per_class: 2 }
    glyphs: { objects: 200 }
  methods:
    nft:
      settings: &smoke_latent
        copies: 4
        encoder: { channels: [4], hidden: [32] }
        decoder: { hidden: [32] }
        training: &smoke_stage { steps: 10, batch: 8 }
      per_dataset:
        mnist: &smoke_digits { <<: *smoke_latent, degree: 4 }
        glyphs: *smoke_digits
        modelnet10_upright: *smoke_latent
        furniture_light: *smoke_latent
        furniture_shiny: *smoke_latent
        coil20: *smoke_latent
    lga:
      settings: *smoke_latent
      per_dataset: { mnist: *smoke_latent, glyphs: *smoke_latent }
    rlf:
      settings: { parameters: 8000, euler_steps: 2, training: *smoke_stage, fine_tuning: *smoke_stage }
      per_dataset:
        modelnet10_upright: { training: *smoke_stage, fine_tuning: *smoke_stage }
    nft_longer:
      settings: { training: { batch: 8 } }
    rlf_small:
      settings: { parameters: 3000 }
    giae:
      settings: { encoder: { hidden: [32] }, decoder: { hidden: [32] }, training: *smoke_stage }
    spatialvae:
      settings: { encoder: { hidden: [32] }, width: 8, training: *smoke_stage }
    enr:
      settings: { channels: [4, 4], features: 2, training: *smoke_stage }
  tables:
    rlf_table1: { datasets: [smallnorb, mnist] }
    rlf_table3: { datasets: [modelnet10_upright], methods: [lga, enr, nft, rlf] }
