// Shared by the CPU and the GPU code.
#pragma once

constexpr float kStep = 1;
