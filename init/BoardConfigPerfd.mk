# Include this from BoardConfig.mk. It adds the policy that perfd.mk chose, and nothing to a product without perfd.
SYSTEM_EXT_PRIVATE_SEPOLICY_DIRS += $(PERFD_SEPOLICY_DIRS)
