- name: Look for adb
  ansible.builtin.stat:
    path: /usr/bin/adb
  register: perfd_adb

- name: Install adb
  ansible.builtin.apt:
    name: adb
    update_cache: true
    fail_on_autoremove: true
  when: not perfd_adb.stat.exists

- name: Copy the package
  ansible.builtin.copy:
    src: "{{ perfd_package | mandatory('set perfd_package to the .deb that make dist wrote') }}"
    dest: /var/cache/perfd.deb
    mode: "644"
  register: perfd_copied

- name: Install the package
  ansible.builtin.apt:
    deb: /var/cache/perfd.deb
    allow_downgrade: true
    fail_on_autoremove: true
  when: not (ansible_check_mode and perfd_copied is changed)
  register: perfd_installed

- name: Replace another build of the same version
  ansible.builtin.command: dpkg --install /var/cache/perfd.deb
  when: perfd_copied is changed and perfd_installed is not changed

# Debian's udev rules give Android devices to plugdev.
- name: Make the user
  ansible.builtin.user:
    name: "{{ perfd_user }}"
    home: "{{ perfd_home }}"
    system: true
    shell: /usr/sbin/nologin
    groups: plugdev
    append: true
  register: perfd_account

# The setgid bit has the collector let the group read.
- name: Make the collector's folder
  ansible.builtin.file:
    path: "{{ perfd_collect_dir }}"
    state: directory
    owner: "{{ perfd_user }}"
    group: "{{ perfd_account.group | default(omit) }}"
    mode: "2750"

- name: Copy the lab's adb key
  ansible.builtin.copy:
    src: "{{ perfd_adb_key }}"
    dest: "{{ perfd_home }}/lab.adb_key"
    owner: "{{ perfd_user }}"
    mode: "600"
  diff: false
  when: perfd_adb_key | length > 0
  register: perfd_key

- name: Write the units
  ansible.builtin.template:
    src: "{{ item }}.j2"
    dest: /etc/systemd/system/{{ item }}
    mode: "644"
  loop: "{{ ['perfd-collect.service', 'perfd-metrics.service', 'perfd-metrics.timer']
            + ['perfd-adb.service'] * (perfd_adb_server | bool) }}"
  register: perfd_units

- name: Set up what needs the package and the units
  when: not (ansible_check_mode and (perfd_copied is changed or perfd_units is changed))
  ansible.builtin.import_tasks: running.yml
