# Adds perfd and perfctl to an AOSP product: $(call inherit-product, vendor/perfd/perfd.mk)
#
#   PERFD_SETUP   user builds             userdebug and eng builds
#   su (default)  nothing is added        the su domain
#   domain        perfd_profiler domain   perfd_profiler domain
#   exempt        perfd_profiler domain   the same with the exemptions; run sepolicy/exempt_platform.py first

PERFD_SETUP ?= su
perfd_setup := $(strip $(PERFD_SETUP))
perfd_debug_build := $(filter userdebug eng,$(TARGET_BUILD_VARIANT))

ifeq ($(perfd_setup),su)
  perfd_rc := $(if $(perfd_debug_build),perfd.rc)
else ifeq ($(perfd_setup),domain)
  perfd_rc := perfd-domain.rc
else ifeq ($(perfd_setup),exempt)
  perfd_rc := $(if $(perfd_debug_build),perfd-exempt.rc,perfd-domain.rc)
else
  $(error PERFD_SETUP is '$(PERFD_SETUP)', but must be su, domain or exempt)
endif

ifneq ($(perfd_rc),)
  PRODUCT_PACKAGES += perfd_profiler perfctl
  PRODUCT_COPY_FILES += $(LOCAL_PATH)/$(perfd_rc):$(TARGET_COPY_OUT_SYSTEM_EXT)/etc/init/perfd.rc
  # For BoardConfigPerfd.mk. The su set-up needs the policy too, for a socket that shell and adbd may open.
  PERFD_SEPOLICY_DIRS := $(LOCAL_PATH)/sepolicy/domain
  ifeq ($(perfd_rc),perfd-exempt.rc)
    PERFD_SEPOLICY_DIRS += $(LOCAL_PATH)/sepolicy/exemptions
  endif
endif
