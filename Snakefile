# LieFlow: every table and figure of two papers. Start with `snakemake --cores all`.

from snakemake.utils import min_version

min_version("9.20")


include: "workflow/rules/common.smk"
include: "workflow/rules/cluster.smk"
include: "workflow/rules/hooks.smk"
include: "workflow/rules/job.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/symmetry.smk"
include: "workflow/rules/views.smk"
include: "workflow/rules/discovery.smk"
include: "workflow/rules/reporting.smk"
include: "workflow/rules/targets.smk"


rule all:
    default_target: True
    input:
        get_target_paths("all"),
