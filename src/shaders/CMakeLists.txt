# A kernel has one module for each set of SPIR-V capabilities; all else is specialization.
function(embed_kernel kernel exchange subgroups target_env)
  vknorm_embed_shader(vknorm ${kernel}_${exchange} ${kernel}.comp TARGET_ENV ${target_env}
                      DEFINES SUBGROUPS=${subgroups} STORAGE_16BIT=0)
  vknorm_embed_shader(vknorm ${kernel}_${exchange}_16bit ${kernel}.comp TARGET_ENV ${target_env}
                      DEFINES SUBGROUPS=${subgroups} STORAGE_16BIT=1)
endfunction()

embed_kernel(norm shared 0 vulkan1.0)
embed_kernel(norm arithmetic 1 vulkan1.1)
embed_kernel(norm shuffle 2 vulkan1.1)
embed_kernel(hadamard shared 0 vulkan1.0)
embed_kernel(hadamard shuffle 2 vulkan1.1)
vknorm_embed_shader(vknorm probe_arithmetic probe.comp TARGET_ENV vulkan1.1 DEFINES SUBGROUPS=1 STORAGE_16BIT=0)
vknorm_embed_shader(vknorm probe_shuffle probe.comp TARGET_ENV vulkan1.1 DEFINES SUBGROUPS=2 STORAGE_16BIT=0)

