"""JAX and IREE, each at its best: for this CPU, on all cores, with inputs already in place."""

import functools

import iree.compiler
import iree.runtime
import jax

jax.config.update("jax_enable_x64", True)

_IREE_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
    "--iree-opt-data-tiling",
    "--iree-input-demote-f64-to-f32=false",
]


def with_jax(compute, arguments):
    function = jax.jit(functools.partial(compute, jax.numpy))
    placed = [jax.device_put(argument) for argument in arguments]
    return lambda: function(*placed).block_until_ready()


def compile_with_iree(source):
    try:
        return iree.compiler.compile_str(source, extra_args=_IREE_FLAGS)
    except iree.compiler.CompilerToolError:
        # Its optimisations fail on some programs.
        plain = [flag for flag in _IREE_FLAGS if "-opt-" not in flag]
        return iree.compiler.compile_str(source, extra_args=plain)


@functools.cache
def _iree_config():
    return iree.runtime.Config("local-task")


def with_iree(binary, arguments):
    config = _iree_config()
    module = iree.runtime.VmModule.copy_buffer(config.vm_instance, binary)
    function = iree.runtime.load_vm_module(module, config).f
    placed = [iree.runtime.asdevicearray(config.device, argument) for argument in arguments]
    return lambda: function(*placed)
