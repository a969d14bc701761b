# Builds both examples into the folder OUT. The accelerator needs gcc-riscv64-linux-gnu, and qemu-user 8 or later to run.

OUT ?= .
# The header lies there in a checkout, or there in a package.
CFLAGS := -O2 -Wall -Wextra -Wno-unused-parameter -I../../include -I../../../../../include

all: $(OUT)/fixed_function.so $(OUT)/riscv_accelerator.so $(OUT)/riscv_firmware

$(OUT)/%.so: %.c riscv_link.h
	$(CC) $(CFLAGS) -shared -fPIC $< -ldl -o $@

$(OUT)/riscv_firmware: riscv_firmware.c riscv_link.h
	riscv64-linux-gnu-gcc $(CFLAGS) -static $< -o $@
