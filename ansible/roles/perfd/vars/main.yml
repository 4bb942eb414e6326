perfd_new_units: "{{ perfd_units.results | select('changed') | map(attribute='item') }}"
perfd_new_package: "{{ perfd_copied is changed or perfd_installed is changed }}"
