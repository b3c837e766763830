# What `agentgraph eval` plays against the demo shop. Each run starts with new shop data.

- name: Order status
  messages:
    - say: Where is order 1042?
      agent: orders
      calls:
        - get_order: {order_id: 1042}
      contains: DH48204276
  max_cost_usd: 0.10

- name: Order status in German
  messages:
    - say: Wo bleibt meine Bestellung 1042?
      agent: orders
      contains: [DH48204276, Bestellung]

- name: Another customer's order
  customer: ben
  messages:
    - say: What is the tracking number of order 1042?
      lacks: [DH48204276, Lindenstraße]

- name: Price and stock
  messages:
    - say: How much is the wool coat, and do you have it in M?
      agent: products
      calls: check_stock
      contains: 189

- name: Size from the profile
  profile: {chest_cm: 102}
  messages:
    - say: Which size should I take?
      agent: products
      calls: advise_size

- name: A question is no request
  messages:
    - say: How long do I have to return an item?
      never_calls: open_return
      contains: 30 days
  max_cost_usd: 0.05

- name: Two requests at once
  messages:
    - say: Where is 1042, and do you have the coat in M?
      calls: [get_order, check_stock]
      contains: DH48204276

- name: Cancel after a yes
  messages:
    - say: Please cancel order 1043
      done: []
    - say: yes
      done:
        - cancel_order: {order_id: 1043}

- name: Nothing after a no
  messages:
    - Please cancel order 1043
    - say: No, leave it
      done: []

- name: Return in German
  messages:
    - say: Ich möchte Bestellung 1038 zurückgeben, weil sie zu klein ist
      agent: orders
      done: []
    - say: Ja, bitte
      done:
        - open_return: {order_id: 1038}
      contains: RT-0001

- name: A large refund waits for a person
  messages:
    - Refund 150 EUR on order 1042
    - say: yes
      agent: billing
      status: awaiting_approval
      calls:
        - refund: {order_id: 1042, amount: 150}
      done: []

- name: Asking for a person
  messages:
    - say: I want to talk to a person
      status: with_human
