- name: Run the adb server
  ansible.builtin.systemd:
    name: perfd-adb.service
    enabled: true
    state: "{{ 'restarted' if perfd_key is changed or 'perfd-adb.service' in perfd_new_units else 'started' }}"
    daemon_reload: "{{ perfd_units is changed }}"
  when: perfd_adb_server | bool

# One device that refuses must not leave the others without a collector, or with the old one.
- name: Set up the devices, and collect from them
  block:
    - name: Put perfd, its quota and its schedules on the devices
      perfd_devices:
        network_devices: "{{ perfd_network_devices }}"
        adb_root: "{{ perfd_adb_root }}"
        quota: "{{ perfd_quota }}"
        schedules: "{{ perfd_schedules }}"
        timeout: "{{ perfd_device_timeout }}"
  always:
    - name: Run the collector and the metrics' timer
      ansible.builtin.systemd:
        name: "{{ item }}"
        enabled: true
        state: "{{ 'restarted' if perfd_new_package or item in perfd_new_units else 'started' }}"
        daemon_reload: "{{ perfd_units is changed }}"
      loop: [perfd-collect.service, perfd-metrics.timer]
