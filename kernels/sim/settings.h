// The environment variables that shape the simulated driver. kernels/README.md lists them.

#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

namespace {

const char* setting_text(const char* name) { return std::getenv((std::string("MOTIFTOK_SIM_") + name).c_str()); }

long setting(const char* name, long otherwise) {
    const char* text = setting_text(name);
    return text ? std::atol(text) : otherwise;
}

// The setting is one value for all devices, or a comma list with a value for each.
long device_setting(const char* name, int device, long otherwise) {
    const char* text = setting_text(name);
    long commas = text ? std::count(text, text + std::strlen(text), ',') : 0;
    if (commas == 0) return setting(name, otherwise);
    if (commas + 1 != setting("DEVICES", 1)) {
        std::fprintf(stderr, "MOTIFTOK_SIM_%s needs one value, or one for each of MOTIFTOK_SIM_DEVICES\n", name);
        std::_Exit(2);
    }
    for (int skipped = 0; skipped < device; ++skipped) text = std::strchr(text, ',') + 1;
    return std::atol(text);
}

}  // namespace
