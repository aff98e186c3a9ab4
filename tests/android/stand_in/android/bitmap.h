// ncnn includes this, but only its functions for images use it.
#pragma once
