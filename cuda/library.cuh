// One of NVIDIA's libraries, loaded at run time and kept until the process ends.
#pragma once

extern "C" {
#include "core/text.h"
}

#include <dlfcn.h>
#include <initializer_list>

class Library
{
    void *handle = nullptr;

  public:
    explicit Library(const char *name)
    {
        for (const char *folder : {"", "/usr/local/cuda/lib64/"}) {
            Label path = {""};
            text_append(path.text, sizeof path.text, "%s%s", folder, name);
            handle = handle ? handle : dlopen(path.text, RTLD_NOW | RTLD_LOCAL);
        }
    }

    template <class Function> bool find(const char *name, Function &function) const
    {
        return (function = reinterpret_cast<Function>(handle ? dlsym(handle, name) : nullptr)) != nullptr;
    }
};
