# A kernel has one module for each set of SPIR-V capabilities; all else is specialization.
function(embed_kernel folder kernel exchange subgroups target_env)
  vknorm_embed_shader(vknorm ${kernel}_${exchange} ${folder}/${kernel}.comp TARGET_ENV ${target_env}
                      DEFINES SUBGROUPS=${subgroups} STORAGE_16BIT=0)
  vknorm_embed_shader(vknorm ${kernel}_${exchange}_16bit ${folder}/${kernel}.comp TARGET_ENV ${target_env}
                      DEFINES SUBGROUPS=${subgroups} STORAGE_16BIT=1)
endfunction()

embed_kernel(rows norm shared 0 vulkan1.0)
embed_kernel(rows norm arithmetic 1 vulkan1.1)
embed_kernel(rows norm shuffle 2 vulkan1.1)
embed_kernel(hadamard hadamard shared 0 vulkan1.0)
embed_kernel(hadamard hadamard shuffle 2 vulkan1.1)
vknorm_embed_shader(vknorm probe_arithmetic probe/probe.comp TARGET_ENV vulkan1.1
                    DEFINES SUBGROUPS=1 STORAGE_16BIT=0)
vknorm_embed_shader(vknorm probe_shuffle probe/probe.comp TARGET_ENV vulkan1.1
                    DEFINES SUBGROUPS=2 STORAGE_16BIT=0)
