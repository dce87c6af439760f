SELECT more, walked FROM turnwise.tidy_queue(@queue, @every, @idle, @page_size)
