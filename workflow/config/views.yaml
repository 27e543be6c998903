# The second paper. docs/view-synthesis.md explains every key.
views:
  every_dataset: { size: 32, unseen_share: 0.1, test_pairs: 1000 }
  lpips_pairs: 64

  datasets:
    abo: { label: ABO, source: abo, objects: 300 }
    modelnet10_so3: { label: ModelNet10-SO(3), source: modelnet10_so3 }
    smallnorb: { label: SmallNORB, source: smallnorb }
    modelnet10_upright:
      label: ModelNet10, upright
      source: modelnet10
      scene: upright
      per_class: 50
      unseen_per_class: 20
      views: 72
      stretched_copies: 4
      stand_in: furniture_upright
    furniture_upright:
      { label: "Furniture, upright", source: furniture, scene: upright, per_class: 80, views: 60 }
    modelnet10_renders:
      label: ModelNet10, tumbling
      source: modelnet10
      scene: tumbling
      per_class: 50
      unseen_per_class: 20
      views: 72
      stand_in: furniture_renders
      opt_in: true
    furniture_renders:
      { label: "Furniture, tumbling", source: furniture, scene: tumbling, per_class: 80, views: 60 }
    furniture_light:
      { label: "Furniture, moving light", source: furniture, scene: moving_light, per_class: 150, views: 18 }
    complex_brdfs:
      { label: ComplexBRDFs, source: complex_brdfs, objects: 1500, stand_in: furniture_shiny }
    furniture_shiny:
      { label: Shiny furniture, source: furniture, scene: shiny, per_class: 80, views: 24 }
    coil20: { label: COIL-20, source: coil20, test_pairs: 2400, inbetweens: 4 }
    mnist: { label: Rotated MNIST, source: mnist, size: 28, stand_in: glyphs }
    glyphs: { label: Rotated glyphs, source: glyphs, size: 28, objects: 10000 }

  methods:
    nft:
      settings:
        degree: 4
        copies: 16
        encoder: &view_encoder { patch: 2, channels: [24, 48], hidden: [256] }
        decoder: &view_decoder { hidden: [320, 320], masks: 3 }
        log_loss: true
        latent_weight: 0.05
        relative_latent_loss: true
        input_noise: 0
        training: &view_stage
          { steps: 1500, batch: 128, algorithm: soap, learning_rate: 6.0e-3, weight_decay: 0.07, betas: [0.95, 0.99] }
      per_dataset:
        modelnet10_upright: { training: { steps: 3300, batch: 160 } }
        furniture_light: &nft_short { training: { steps: 500, batch: 96 } }
        furniture_shiny: *nft_short
        coil20: # a few textured objects, which many small steps memorize best
          encoder: { channels: [32, 64] }
          decoder: { hidden: [384, 384], masks: 0 }
          log_loss: false
          latent_weight: 1.0e-3
          training: &adamw_stage
            { steps: 5300, batch: 64, algorithm: adamw, learning_rate: 3.0e-3, weight_decay: 0.05, betas: &view_betas [0.9, 0.99] }
        mnist: &nft_digits
          degree: 22
          copies: 14
          encoder: { patch: 1, channels: [], hidden: [128], shortcut: true }
          decoder: { hidden: [128], shortcut: true, masks: 0 }
          latent_weight: 1
          training: { <<: *adamw_stage, steps: 2700, learning_rate: 4.0e-3, weight_decay: 0 }
        glyphs: *nft_digits
    rlf: # `regression` and `rlf_small` start from these settings
      settings:
        parameters: 800000
        blocks: 2
        euler_steps: 10
        training: { steps: 350, batch: 64, learning_rate: 2.0e-3, weight_decay: 0.05, betas: *view_betas }
        fine_tuning: { steps: 80, batch: 64, learning_rate: 2.0e-4, weight_decay: 0.05, betas: *view_betas }
      per_dataset:
        modelnet10_upright: { training: { steps: 600 }, fine_tuning: { steps: 150 } }
    rlf_small:
      settings: { parameters: 300000 }
    nft_longer: # goes on from the base, for as many steps as the flow and its fine-tuning take
      settings: { training: { batch: 64, algorithm: adamw, learning_rate: 2.0e-4, betas: *view_betas } }
    lga:
      settings:
        copies: 64
        encoder: *view_encoder
        decoder: *view_decoder
        log_loss: true
        training: { <<: *view_stage, steps: 1200 }
      per_dataset:
        mnist: &lga_digits
          encoder: { patch: 1, channels: [], hidden: [256, 256] }
          training: { steps: 1000, batch: 96 }
        glyphs: *lga_digits
    giae:
      settings:
        code: 64
        turns_per_quarter: 2
        encoder: { hidden: [256, 256] }
        decoder: { hidden: [256, 256] }
        log_loss: true
        training: { <<: *view_stage, steps: 1200, batch: 32, learning_rate: 4.0e-3 }
    spatialvae:
      settings:
        code: 16
        encoder: { hidden: [256, 256] }
        width: 128
        depth: 2
        pixels: 64
        coordinate_scale: 4
        kl_weight: 0.3
        training: { <<: *view_stage, steps: 1600, batch: 32, weight_decay: 0 }
    enr:
      settings:
        channels: [16, 32]
        features: 8
        blocks_2d: 2
        blocks_3d: 1
        squared_loss: true
        log_loss: true
        training: { <<: *view_stage, steps: 1600, batch: 16 }

  tables:
    rlf_table1:
      caption: Residual Latent Flow against its base and two controls, on each data set.
      methods: [nft, rlf, rlf_small, nft_longer, regression]
      latents: true
    rlf_table2:
      caption: In-plane rotation. SpatialVAE and GIAE train without being told the angles.
      datasets: [mnist]
      first_at_hand: true
      methods: [spatialvae, giae, lga, nft, rlf, nft_longer, regression]
    rlf_table3:
      caption: Out-of-plane rotation, on SmallNORB if it is available and otherwise on renders.
      datasets: [smallnorb, modelnet10_upright]
      first_at_hand: true
      methods: [lga, enr, nft, rlf, nft_longer, regression]

  figures:
    rlf_misalignment:
      table: rlf_table1
      caption: >-
        Latent misalignment on one new object. Top: the latents of its views and their predictions
        from one view, on two principal axes. Bottom: latent error over all new objects.
    rlf_displacement:
      table: rlf_table1
      caption: PSNR and angle error on new objects, against the angle between the two views.
    rlf_samples:
      table: rlf_table1
      caption: Input, truth and predictions for the first test pairs, which are in random order.
