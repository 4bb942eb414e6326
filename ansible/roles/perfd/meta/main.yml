galaxy_info:
  author: The perfd project
  description: Sets up a lab's hosts, and their Android devices, to profile unattended
  license: Apache-2.0
  min_ansible_version: "2.14"
  platforms:
    - name: Debian
      versions: [bookworm]
