// What the simulated driver reads of a module, which is PTX or a cubin. Only driver.cpp includes this.

#pragma once

#include <elf.h>

#include <cstring>
#include <map>
#include <string>

namespace {

class ModuleImage {
  public:
    explicit ModuleImage(const char* bytes) {
        if (std::strncmp(bytes, ELFMAG, SELFMAG)) {
            ptx = bytes;
            return;
        }
        const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(bytes);
        // The header's version 8 moved the compute capability. CUDA 13 writes it, and needs its own driver.
        is_of_cuda_13 = header.e_ident[EI_ABIVERSION] >= 8;
        capability = header.e_flags >> (is_of_cuda_13 ? 8 : 0) & 255;
        const auto* sections = reinterpret_cast<const Elf64_Shdr*>(bytes + header.e_shoff);
        const char* names = bytes + sections[header.e_shstrndx].sh_offset;
        for (int i = 0; i < header.e_shnum; ++i) section_bytes[names + sections[i].sh_name] = sections[i].sh_size;
    }

    bool is_cubin() const { return capability > 0; }

    // A cubin runs on the GPUs of its own major version, from its minor version up.
    bool runs_on(int gpu, long driver_version) const {
        if (!is_cubin()) return true;
        return gpu / 10 == capability / 10 && gpu >= capability && (!is_of_cuda_13 || driver_version >= 13000);
    }

    bool has_kernel(const std::string& name, size_t parameter_bytes) const {
        if (!is_cubin()) return ptx.find(name + "_param_0[" + std::to_string(parameter_bytes) + "]") != ptx.npos;
        // A kernel's first bank of constants has the driver's values, and then its parameters.
        size_t driver_bytes = capability < 90 ? 0x160 : capability < 100 ? 0x210 : 0x380;
        auto bank = section_bytes.find(".nv.constant0." + name);
        return bank != section_bytes.end() && bank->second == driver_bytes + parameter_bytes;
    }

  private:
    std::string ptx;
    int capability = 0;
    bool is_of_cuda_13 = false;
    std::map<std::string, size_t> section_bytes;
};

}  // namespace
