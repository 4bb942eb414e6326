# ansible-playbook -i INVENTORY ansible/lab.yml
- name: Set up the lab's hosts and their devices
  hosts: perfd_hosts
  become: true
  gather_facts: false
  roles: [perfd]
