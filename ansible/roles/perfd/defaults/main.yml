# docs/lab.md describes each of these. perfd_package has no default.
perfd_user: perfd
perfd_home: /var/lib/perfd-lab
perfd_collect_dir: "{{ perfd_home }}/collected"

perfd_adb_server: true
perfd_adb_key: ""
perfd_adb_root: false
perfd_network_devices: []

perfd_quota: {}
perfd_schedules: {}
perfd_device_timeout: 300

perfd_metrics_dir: /var/lib/prometheus/node-exporter
perfd_metrics_interval: 1min
